/* Small mappings that are kept take turns with ones that are unmapped at once. The kernel merges those that stay. */
#include "shape.h"

static void shape(size_t total) {
    small_mmaps(total);
    for (int round = 0; round < 600; round++) {
        fill(map(8 * KIB), 8 * KIB);
        REQUIRE(!munmap(fill(map(24 * KIB), 100), 24 * KIB));
    }
}
