/* Sparse: zeroed blocks that are barely used lie in the heap, among small ones. glibc clears only what it had before. */
#include "shape.h"

static void shape(size_t total) {
    /* This raises the mmap threshold. */
    free(fill(malloc(3 * MIB / 2), 1));
    small_mallocs(12 * MIB);
    for (size_t used = 0; used < total; used += 2 * MIB) fill(calloc(1, MIB), 1), small_mallocs(1500 * KIB);
}
