/* The random choices and the checksums that both kinds of step use. */
#pragma once
#include "../preload/hazard.h"

static uint64_t random_state;

static size_t pick(size_t limit) { return below(&random_state, limit); }

/* Sizes crowd around the edges where the shim changes its mind. A few are large enough to start the watcher. */
static size_t any_size(void) {
    switch (pick(16)) {
    case 0: return 1 + pick(pick(4) ? 6 * MIB : 12 * MIB);
    case 1: return (1 + pick(2)) * 2 * MIB;
    case 2: return 2 * MIB - 32 + pick(64);
    case 3:
    case 4: return 1 + pick(2 * MIB);
    case 5:
    case 6: return 1 + pick(4 * KIB);
    default: return 1 + pick(300 * KIB);
    }
}

/* A checksum of the bytes that `fill` and `scribble` write. */
static unsigned sum(const char *start, size_t size) {
    unsigned total = 0;
    for (size_t at = 0; at < size; at += 4 * KIB) total = total * 31 + (unsigned char)start[at];
    return total;
}

/* Mostly dense, sometimes sparse. Pages get different values, so that a misplaced one changes the sum. */
static void scribble(char *start, size_t size) {
    size_t stride = pick(4) ? 4 * KIB : 4 * KIB << pick(10), value = pick(256);
    for (size_t at = 0; at < size; at += stride) start[at] = value++;
}
