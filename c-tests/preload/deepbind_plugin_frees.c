/* An RTLD_DEEPBIND plug-in calls glibc's allocator directly, behind the shim's back. Argument: libraries/plugin. */
#include <dlfcn.h>

#include "churn.h"

int main(int argc, char **argv) {
    void *plugin = dlopen(argv[argc - 1], RTLD_NOW | RTLD_DEEPBIND);
    CHECK(plugin != NULL);
    void *(*plugin_malloc)(size_t) = dlsym(plugin, "plugin_malloc");
    void *(*plugin_realloc)(void *, size_t) = dlsym(plugin, "plugin_realloc");
    void (*plugin_free)(void *) = dlsym(plugin, "plugin_free");
    plugin_free(warm_up());
    EACH_SIZE(size) {
        plugin_free(fill(malloc(size), size, 1));
        free(fill(plugin_malloc(size), size, 2));
        char *block = plugin_realloc(fill(malloc(size), size, 3), 3 * size);
        CHECK(block != NULL && holds(block, size, 3));
        free(block);
        churn_for(1);
    }
}
