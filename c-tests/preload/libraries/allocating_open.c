/* A preload whose file calls allocate and map, as tracers and path rewriters do. */
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <stdarg.h>

#include "../hazard.h"

static void allocate(void) {
    free(fill(malloc(3 * MIB), 4 * KIB, 1));
    CHECK(munmap(map(2 * MIB), 2 * MIB) == 0);
}

int openat(int folder, const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
    va_end(rest);
    allocate();
    return ((int (*)(int, const char *, int, ...))dlsym(RTLD_NEXT, "openat"))(folder, path, flags, mode);
}

int open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
    va_end(rest);
    return openat(AT_FDCWD, path, flags, mode);
}

int open64(const char *path, int flags, ...) __attribute__((alias("open")));
int openat64(int folder, const char *path, int flags, ...) __attribute__((alias("openat")));

ssize_t read(int file, void *buffer, size_t size) {
    allocate();
    return ((ssize_t (*)(int, void *, size_t))dlsym(RTLD_NEXT, "read"))(file, buffer, size);
}

/* This makes the first call into the shim from inside `open`. */
__attribute__((constructor)) static void open_a_file(void) { close(open("/dev/null", O_RDONLY)); }
