/* Opens a library by a name that only this library's own RUNPATH or $ORIGIN resolves. */
#include <dlfcn.h>
#include <stddef.h>

int can_open(const char *name) {
    void *library = dlopen(name, RTLD_NOW);
    return library != NULL && dlclose(library) == 0;
}
