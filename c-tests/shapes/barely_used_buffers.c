/* Sparse: buffers of many sizes with only their heads used, after the heap has earned trust. */
#include "shape.h"

static void shape(size_t total) {
    small_mallocs(32 * MIB);
    for (size_t size = 8 * KIB; size <= 8 * MIB; size *= 4)
        for (size_t used = 0; used < total / 2; used += size) fill(size == 512 * KIB ? calloc(size, 1) : malloc(size), 100);
}
