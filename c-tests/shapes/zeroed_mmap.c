/* Dense: one mapping, filled from the top down with zeroes, which a sample cannot see. */
#include "shape.h"

static void shape(size_t total) {
    char *memory = map(total);
    for (size_t offset = total; offset > 0; offset -= 4 * KIB) memory[offset - 1] = 0;
}
