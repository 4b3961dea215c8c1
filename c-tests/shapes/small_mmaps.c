/* Dense: many small mappings of odd sizes. */
#include "shape.h"

static void shape(size_t total) {
    for (size_t used = 0, size = 5000; used < total; used += size, size = 5000 + size * 31 % (300 * KIB - 1))
        fill(map(size), size);
}
