/* A plug-in with thread-local storage, which also trades blocks with its host. */
#include <stdlib.h>

static __thread char storage[4096];

int count_calls(void) { return ++storage[sizeof storage - 1]; }
void *plugin_malloc(size_t size) { return malloc(size); }
void *plugin_realloc(void *block, size_t size) { return realloc(block, size); }
void plugin_free(void *block) { free(block); }
