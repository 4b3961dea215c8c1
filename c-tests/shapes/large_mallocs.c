/* Dense: blocks of a few MiB. */
#include "shape.h"

static void shape(size_t total) {
    for (size_t used = 0, size = 3 * MIB; used < total; used += size, size = 2 * MIB + size * 7 % (4 * MIB - 1))
        fill(malloc(size), size);
}
