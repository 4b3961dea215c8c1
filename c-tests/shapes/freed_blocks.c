/* Giving back: 15 of every 16 large blocks are freed. */
#include "shape.h"

static void shape(size_t total) {
    size_t size = 300 * KIB, count = total / size;
    char **blocks = calloc(count, sizeof *blocks);
    for (size_t i = 0; i < count; i++) blocks[i] = fill(malloc(size), size);
    for (size_t i = 0; i < count; i++)
        if (i % 16) free(blocks[i]);
}
