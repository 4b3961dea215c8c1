/* A block from any allocating call is aligned as promised, and any releasing call takes it. */
#include "hazard.h"

static void *aligned(void *block, size_t alignment) {
    CHECK(block != NULL && (uintptr_t)block % alignment == 0);
    return block;
}

enum { ALLOCATIONS = 10, RELEASES = 4 };

static void *allocate(int how, size_t size) {
    void *block = NULL;
    switch (how) {
    case 0: return aligned(malloc(size), 16);
    case 1: CHECK(holds(block = aligned(calloc(size, 1), 16), size, 0)); return block;
    case 2: return aligned(realloc(NULL, size), 16);
    case 3: return aligned(reallocarray(NULL, 1, size), 16);
    case 4: CHECK(posix_memalign(&block, 64, size) == 0); return aligned(block, 64);
    case 5: CHECK(posix_memalign(&block, 4 * MIB, size) == 0); return aligned(block, 4 * MIB);
    case 6: return aligned(aligned_alloc(256, size), 256);
    case 7: return aligned(memalign(2 * MIB, size), 2 * MIB);
    case 8: return aligned(valloc(size), PAGE);
    default: return aligned(pvalloc(size), PAGE);
    }
}

static void release(int how, char *block, size_t size) {
    switch (how) {
    case 0: CHECK(realloc(block, 0) == NULL); return;
    case 1: CHECK(holds(block = aligned(realloc(block, size / 2), 16), size / 2, 7)); break;
    case 2: CHECK(holds(block = aligned(reallocarray(block, size, 2), 16), size, 7)); break;
    }
    free(block);
}

int main(void) {
    const size_t sizes[] = {256, 192 * KIB, 2 * MIB + 256};
    warm_up();
    for (size_t at = 0; at < COUNT(sizes); at++)
        for (int pair = 0; pair < ALLOCATIONS * RELEASES; pair++) {
            char *block = allocate(pair / RELEASES, sizes[at]);
            size_t usable = malloc_usable_size(block);
            CHECK(usable >= sizes[at]);
            block[usable - 1] = 7;
            release(pair % RELEASES, fill(block, sizes[at], 7), sizes[at]);
        }
}
