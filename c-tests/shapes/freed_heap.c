/* Giving back: most of a heap is freed, from the top and from the middle. */
#include "shape.h"

static void shape(size_t total) {
    size_t count = total / KIB;
    char **chunks = calloc(count, sizeof *chunks);
    for (size_t i = 0; i < count; i++) chunks[i] = fill(malloc(KIB), KIB);
    for (size_t i = 0; i < count; i++)
        if (i > count / 2 || i % 1024) free(chunks[i]);
    malloc_trim(0);
}
