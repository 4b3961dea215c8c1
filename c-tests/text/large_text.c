/* 20 MiB of code, as a program or, with -DLIBRARY, as a library. */
#define NAMED(name) ".globl " #name "\n.type " #name ", %function\n" #name ":\n"
#ifdef __x86_64__
#define PADDING(size) ".fill " #size " / 8, 8, 0x841f0f\n" /* An eight-byte no-op. */
#else
#define PADDING(size) ".fill " #size " / 4, 4, 0xd503201f\n"
#endif

/* The function that tools must name lies in the middle, in a block that goes huge. */
__asm__(".text\n" NAMED(first_half) PADDING(0xa00000) "ret\n.size first_half, . - first_half\n"
        NAMED(second_half) PADDING(0xa00000) "ret\n.size second_half, . - second_half\n");

#ifndef LIBRARY
#include <dlfcn.h>
#include <stdatomic.h>

#include "shapes/shape.h"

void second_half(void);
static atomic_int done;

static void *keep_running(void *code) {
    while (!done) ((void (*)(void))code)();
    return NULL;
}

/* Another thread runs the text while the heap grows, and so while the shim replaces it. With PLUGIN set, the text is
 * that library's, which is found by this program's own search path. */
static void shape(size_t total) {
    void *code = (void *)second_half;
    if (getenv("PLUGIN")) {
        small_mallocs(8 * MIB);
        void *plugin = dlopen(getenv("PLUGIN"), RTLD_NOW);
        REQUIRE(plugin && (code = dlsym(plugin, "second_half")));
    }
    pthread_t thread;
    REQUIRE(!pthread_create(&thread, NULL, keep_running, code));
    for (int round = 0; round < 16; round++) {
        small_mallocs(total / 16);
        usleep(15 * 1000);
    }
    /* On a busy machine the watcher, which is the third thread, may not have finished with the text yet. */
    for (int naps = 0; naps < 2000 && sum_of("/proc/self/status", "Threads:") > 2; naps++) usleep(10 * 1000);
    done = 1;
    pthread_join(thread, NULL);
}
#endif
