/* A block that glibc would map by itself lies below a hole in the heap. It is doubled, appended to and cut back, often. */
#include "mappable.h"

static void shape(size_t total) {
    char *block = block_below_hole(total);
    for (size_t size = MAPPABLE, round = 0; round < 500; round++, size += 4 * KIB) {
        REQUIRE(block = realloc(block, 2 * size));
        fill(block + size, 4 * KIB);
        REQUIRE(block = realloc(block, size + 4 * KIB));
    }
}
