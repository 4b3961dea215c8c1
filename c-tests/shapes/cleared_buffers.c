/* Sparse: most buffers of a pool are written with zeroes, which look like the few that are never used. */
#include "shape.h"

static void shape(size_t total) {
    for (size_t buffer = 1; buffer <= total / MIB; buffer++) {
        char *memory = map(BLOCK);
        if (buffer % 5) memset(memory, 0, BLOCK);
    }
}
