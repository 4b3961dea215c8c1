/* Zeroed blocks that are barely used lie in the heap, among small ones. glibc clears only what the heap had before. */
#pragma once
#include "shape.h"

static inline void sparse_callocs(size_t total, size_t size, size_t between) {
    /* This raises the mmap threshold. */
    free(fill(malloc(1900 * KIB), 1));
    small_mallocs(12 * MIB);
    for (size_t used = 0; used < total; used += size) fill(calloc(1, size), 1), small_mallocs(between);
}
