/* Copy on write: the parent rewrites three pages in four while a child lives, and carries on when it has ended. */
#include "held.h"

static void shape(size_t total) {
    int done[2];
    size_t page = getpagesize();
    char *start = sbrk(0), *heap = NULL;
    for (size_t used = 0; used < total; used += 64 * KIB) heap = fill(malloc(64 * KIB), 64 * KIB);
    printf("huge_at_fork %zu\n", smaps("AnonHugePages:"));
    REQUIRE(!fflush(stdout) && !pipe(done));
    if (fork() == 0) _exit(close(done[1]) || read(done[0], heap, 1));
    for (volatile char *at = start; at < heap; at += page)
        if ((uintptr_t)at / page % 4) *at = *at;
    REQUIRE(!close(done[1]) && wait(NULL) > 0);
    for (int step = 0; step < 16; step++) small_mallocs(MIB), usleep(25 * 1000);
    print_held(start, sbrk(0));
}
