/* Trades blocks with the C library's own allocator, reached as Python's ctypes would reach it. */
#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

int main(void) {
    void *libc = dlopen("libc.so.6", RTLD_NOW);
    void *(*its_malloc)(size_t) = dlsym(libc, "malloc");
    void *(*its_realloc)(void *, size_t) = dlsym(libc, "realloc");
    size_t (*its_usable_size)(void *) = dlsym(libc, "malloc_usable_size");
    void (*its_free)(void *) = dlsym(libc, "free");
    void (*its_inner_free)(void *) = dlsym(libc, "__libc_free");
    for (size_t size = 16; size < 64 << 20; size *= 4) {
        char *ours = strcpy(malloc(size), "ours"), *its = strcpy(its_malloc(size), "its");
        if (its_usable_size(ours) < size || malloc_usable_size(its) < size) return 1;
        ours = its_realloc(ours, 2 * size);
        its = realloc(its, 2 * size);
        if (strcmp(ours, "ours") != 0 || strcmp(its, "its") != 0) return 2;
        its_free(ours);
        free(its);
        its_inner_free(strdup("allocated inside the C library"));
    }
    return 0;
}
