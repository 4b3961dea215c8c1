/* The random choices, the transcript and the checksums that every kind of step uses. Each thread has its own. */
#pragma once
#include "../preload/hazard.h"

static __thread uint64_t random_state;
static __thread FILE *transcript;
/* While other threads map memory, what the program unmaps may be reused at once. */
static bool is_concurrent;

#define NOTE(...) fprintf(transcript, __VA_ARGS__)
/* Notes whether a call failed, and errno after it. Success must leave errno at EDOM, which no call here sets. */
#define CALL(failed) (errno = EDOM, note_call(#failed, (failed)))

static bool note_call(const char *call, bool failed) {
    NOTE("%.32s: %d, errno %d\n", call, failed, errno);
    return failed;
}

static void seed_with(uint64_t seed) { random_state = seed * 0x9e3779b97f4a7c15ULL | 1; }

static size_t pick(size_t limit) { return below(&random_state, limit); }

/* Most sizes are small, which keeps a step cheap. The others crowd around the edges where the shim changes its mind. */
static size_t any_size(void) {
    switch (pick(160)) {
    case 0: return 1 + pick(pick(4) ? 6 * MIB : 12 * MIB);
    case 1: return (1 + pick(2)) * 2 * MIB;
    case 2: return 2 * MIB - 32 + pick(64);
    case 3:
    case 4: return 1 + pick(2 * MIB);
    default: return 1 + pick(pick(6) == 0 ? 300 * KIB : pick(2) ? 32 * KIB : 4 * KIB);
    }
}

/* A checksum of the bytes that `scribble` writes. */
static unsigned sum(const char *start, size_t size) {
    unsigned total = 0;
    for (size_t at = 0; at < size; at += 4 * KIB) total = total * 31 + (unsigned char)start[at];
    return total;
}

/* Pages get different values, so that a misplaced one changes the sum. Some get only zeroes, and so look unused. */
static void scribble_by(char *start, size_t size, size_t stride) {
    size_t value = pick(256), mask = pick(8) ? 0xff : 0;
    for (size_t at = 0; at < size; at += stride) start[at] = value++ & mask;
}

/* Mostly dense, sometimes sparse, and sometimes only a head. */
static void scribble(char *start, size_t size) {
    size_t stride = pick(4) ? 4 * KIB : 4 * KIB << pick(10);
    scribble_by(start, pick(6) ? size : pick(size), stride);
}
