/* Dense: one mapping grows, and has to move each time because the range after it is taken. */
#include "shape.h"

static void shape(size_t total) {
    size_t size = MIB + 4 * KIB, step = 5 * MIB + 4 * KIB;
    for (char *memory = fill(map(size), size); size < total; size += step) {
        map_with(memory + size, 4 * KIB, PROT_NONE, MAP_PRIVATE);
        REQUIRE((memory = mremap(memory, size, size + step, MREMAP_MAYMOVE)) != MAP_FAILED);
        fill(memory + size, step);
    }
}
