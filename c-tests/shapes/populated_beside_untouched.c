/* Sparse: mappings that the kernel is asked to fill, each sharing a block with one that is never touched. */
#include "shape.h"

static void shape(size_t total) {
    for (size_t used = 0; used < total; used += BLOCK) {
        map(BLOCK - 8 * KIB);
        map_with(NULL, BLOCK + 64 * KIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_POPULATE);
    }
}
