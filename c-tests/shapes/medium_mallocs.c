/* Dense: blocks on both sides of glibc's threshold for a mapping of their own. */
#include "shape.h"

static void shape(size_t total) {
    for (size_t used = 0, size = 20 * KIB; used < total; used += size, size = 20 * KIB + size * 13 % (500 * KIB - 7))
        fill(malloc(size), size);
}
