/* Threads grow heaps and mappings of every kind. The calls from the first thread on are counted. */
#include "../preload/wrappers/counting.h"
#include "shape.h"

static void grow(size_t total) {
    small_mallocs(total / 4);
    small_mmaps(total / 4);
    fill(realloc(fill(malloc(total / 4), total / 4), total / 2), total / 2);
    REQUIRE(!munmap(fill(map(total), total / 2), total));
    usleep(50 * 1000);
}

static void *idle(void *unused) {
    pause();
    return unused;
}

static void shape(size_t total) {
    pthread_t thread;
    /* glibc reads files of its own to count the CPUs, and as it first shrinks an arena. */
    REQUIRE(mallopt(M_ARENA_MAX, 8) && !pthread_create(&thread, NULL, idle, NULL));
    toggle_counting();
    in_four_threads(grow, total);
    toggle_counting();
}
