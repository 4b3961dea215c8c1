/* Giving back: most of each block is unmapped. */
#include "shape.h"

static void shape(size_t total) {
    for (size_t used = 0; used < total; used += 8 * MIB) {
        char *memory = fill(map(8 * MIB), 8 * MIB);
        for (size_t offset = 0; offset < 8 * MIB; offset += BLOCK) REQUIRE(!munmap(memory + offset, BLOCK - 64 * KIB));
    }
}
