/* Giving back: blocks that glibc would map by themselves follow and mingle with small ones, and all but one are freed. */
#include "shape.h"

static void shape(size_t total) {
    size_t size = 200 * KIB, count = total / size;
    char **blocks = calloc(count, sizeof *blocks);
    small_mallocs(12 * MIB);
    for (size_t i = 0; i < count; i++) blocks[i] = fill(malloc(size), size), small_mallocs(i < count / 2 ? 0 : 16 * KIB);
    for (size_t i = 0; i < count - 1; i++) free(blocks[i]);
}
