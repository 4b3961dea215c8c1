/* Bursts of growth in one size. Single steps are too mixed for the shim to make much ahead of use, but a burst earns
 * its trust. Some bursts then turn sparse, and leave it with memory that is never used. */
#pragma once
#include "steps.h"

static __thread struct burst {
    char *pieces[512];
    size_t count, size;
    bool is_mapped;
} bursts[3];

static void end_burst(struct burst *burst) {
    unsigned total = 0;
    while (burst->count > 0) {
        char *piece = burst->pieces[--burst->count];
        total = total * 31 + sum(piece, burst->size);
        burst->is_mapped ? CHECK(munmap(piece, burst->size) == 0) : free(piece);
    }
    NOTE("  burst, sum %x\n", total);
}

static void step_growth(void) {
    const size_t sizes[] = {24 * KIB, 60 * KIB, 256 * KIB, MIB, 2 * MIB, 5 * MIB};
    struct burst *burst = &bursts[pick(COUNT(bursts))];
    end_burst(burst);
    burst->is_mapped = pick(2), burst->size = sizes[pick(COUNT(sizes))];
    size_t total = (6 + pick(10)) * MIB, sparse = pick(3) ? 0 : 3 * total;
    NOTE("burst of %zu-byte pieces, mapped %d\n", burst->size, burst->is_mapped);
    for (size_t used = 0; used < total + sparse && burst->count < COUNT(burst->pieces); used += burst->size) {
        char *piece = burst->pieces[burst->count++] = burst->is_mapped ? map(burst->size) : calloc(1, burst->size);
        CHECK(piece != NULL);
        scribble_by(piece, burst->size, used < total ? 4 * KIB : MIB);
    }
}

static void end_bursts(void) {
    for (size_t at = 0; at < COUNT(bursts); at++) end_burst(&bursts[at]);
}
