/* Giving back: a block that glibc would map by itself grows, moving and in place, over a hole in the heap, and is freed. */
#include "shape.h"

static void shape(size_t total) {
    size_t size = 200 * KIB, count = total / KIB;
    char **small = (char **)map(count * sizeof *small), *block;
    small_mallocs(12 * MIB);
    /* The first that is cut from the heap, if any is. Bit 1 of the size says that it is mapped. */
    for (int i = 0; (block = fill(malloc(size), 1)) && ((size_t *)block)[-1] & 2 && i < 100; i++) small_mallocs(50 * KIB);
    for (size_t i = 0; i < count; i++) small[i] = malloc(KIB);
    for (size_t i = 0; i < count - 1; i++) free(small[i]);
    malloc_trim(0);
    for (int step = 0; size < total / 2; step++) REQUIRE(block = realloc(block, size += step == 1 ? size : size / 8));
    free(fill(block, size));
}
