/* dlopen searches the RUNPATH of the object that called it, so a wrapper must not become the caller.
 * Arguments: libraries/opens_neighbour, linked with a RUNPATH of $ORIGIN/private, and libraries/plugin. */
#include <dlfcn.h>
#include <sys/stat.h>

#include "hazard.h"

int main(int argc, char **argv) {
    CHECK(argc == 3 && mkdir("lib", 0700) == 0 && mkdir("lib/private", 0700) == 0);
    CHECK(symlink(argv[1], "lib/opener.so") == 0 && symlink(argv[2], "lib/private/plugin.so") == 0);
    void *opener = dlopen("./lib/opener.so", RTLD_NOW);
    CHECK(opener != NULL);
    int (*can_open)(const char *) = dlsym(opener, "can_open");
    for (int awake = 0; awake < 2; awake++) {
        CHECK(can_open("plugin.so") && can_open("$ORIGIN/private/plugin.so"));
        CHECK(dlopen("plugin.so", RTLD_NOW) == NULL);
        /* A dlsym or dladdr of the shim's own would clear the pending message. */
        warm_up();
        const char *message = dlerror();
        CHECK(message != NULL && puts(message) >= 0);
    }
}
