/* Sparse: a heap of small blocks is followed by zeroed ones that glibc would map, of which only the first are used. */
#include "shape.h"

static void shape(size_t total) {
    small_mallocs(12 * MIB);
    for (size_t used = 0; used < total; used += MIB) fill(calloc(1, MIB), used < 8 * MIB ? MIB : 1);
}
