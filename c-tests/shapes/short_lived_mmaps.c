/* Small mappings are made and unmapped at once, alone and nested. The calls are counted. */
#include "../preload/wrappers/counting.h"
#include "shape.h"

static void shape(size_t total) {
    small_mmaps(total);
    toggle_counting();
    for (int round = 0; round < 500; round++) {
        char *outer = map(4 * KIB);
        if (round % 2) REQUIRE(!munmap(map(72 * KIB), 72 * KIB));
        REQUIRE(!munmap(outer, 4 * KIB));
    }
    toggle_counting();
}
