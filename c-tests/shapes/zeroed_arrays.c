/* Dense: static arrays are zeroed in lockstep, and the last one is never used. */
#include "shape.h"

static char arrays[5][64 * MIB];

static void shape(size_t total) {
    for (size_t offset = 0; offset < total / 4; offset += 32 * KIB)
        for (int array = 0; array < 4; array++) memset(arrays[array] + offset, 0, 32 * KIB);
}
