/* A table is filled at random, slowly enough to be seen at it. */
#include "shape.h"

static void shape(size_t total) {
    size_t *table = calloc(total, 1), slots = total / sizeof *table;
    for (size_t step = 0; step < total / 512; step++) table[(size_t)random() % slots] = step + 1;
}
