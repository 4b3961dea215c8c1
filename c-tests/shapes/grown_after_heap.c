/* Giving back: a block that glibc would map by itself grows in small steps, over a hole in the heap, and is freed. */
#include "mappable.h"

static void shape(size_t total) {
    size_t size = MAPPABLE;
    char *block = block_below_hole(total);
    while (size < total / 2) REQUIRE(block = realloc(block, size += size / 8));
    free(fill(block, size));
}
