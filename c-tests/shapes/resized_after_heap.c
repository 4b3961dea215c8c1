/* Giving back: blocks that glibc would map by themselves follow small ones. Half then grow, and half shrink. */
#include "shape.h"

static void shape(size_t total) {
    size_t size = 300 * KIB, kept = 9 * KIB, count = total / size;
    char **blocks = calloc(count, sizeof *blocks), *model = fill(map(size), size);
    small_mallocs(12 * MIB);
    for (size_t i = 0; i < count; i++) blocks[i] = fill(malloc(size), size);
    for (size_t i = 0; i < count; i++) REQUIRE(blocks[i] = realloc(blocks[i], i % 2 ? kept : 16 * size));
    for (size_t i = 0; i < count; i++) REQUIRE(!memcmp(blocks[i], model, i % 2 ? kept : size));
}
