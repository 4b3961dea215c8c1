/* A block that glibc would map by itself, and may cut from the shim's padding instead. */
#pragma once
#include "shape.h"

#define MAPPABLE (200 * KIB)

/* Such a block, from the heap if one comes from there. Above it the heap has a hole, whose memory is given back. */
static inline char *block_below_hole(size_t hole) {
    enum { IS_MAPPED = 2 };
    size_t count = hole / KIB;
    char **small = (char **)map(count * sizeof *small), *block;
    small_mallocs(12 * MIB);
    for (int i = 0; (block = fill(malloc(MAPPABLE), 1)) && ((size_t *)block)[-1] & IS_MAPPED && i < 100; i++)
        small_mallocs(50 * KIB);
    for (size_t i = 0; i < count; i++) small[i] = malloc(KIB);
    for (size_t i = 0; i < count - 1; i++) free(small[i]);
    malloc_trim(0);
    return block;
}
