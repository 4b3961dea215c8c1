/* Giving back: MADV_DONTNEED on most of each block, and on whole blocks next to dense ones. */
#include "shape.h"

static void shape(size_t total) {
    char *memory = fill(map(total), total);
    usleep(100 * 1000);
    for (size_t offset = 0; offset < total / 2; offset += BLOCK)
        REQUIRE(!madvise(memory + offset + 64 * KIB, BLOCK - 64 * KIB, MADV_DONTNEED));
    REQUIRE(!madvise(memory + total / 2, total / 2, MADV_DONTNEED));
    fill(memory + total / 2, 8 * MIB);
    touch_each_block(memory + total / 2, total / 2);
}
