/* Sparse: dense and barely used mappings take turns, so that each vouches for the next. */
#include "shape.h"

static void shape(size_t total) {
    for (size_t used = 0; used < total; used += 4 * MIB) {
        fill(map(4 * MIB), 4 * MIB);
        fill(map(4 * MIB), 100);
    }
}
