/* Giving back: every block loses an eighth at a time, while other memory comes and goes. */
#include "shape.h"

static void shape(size_t total) {
    total = total / 3 / BLOCK * BLOCK; /* so that the first holes are few enough to wait unsplit */
    char *memory = fill(map(total), total);
    usleep(100 * 1000);
    for (size_t hole = 0; hole < BLOCK / 8 * 7; hole += BLOCK / 8) {
        for (size_t offset = hole; offset < total; offset += BLOCK)
            REQUIRE(!madvise(memory + offset, BLOCK / 8, MADV_DONTNEED));
        for (int round = 0; round < 4; round++) {
            char *other = fill(map(32 * MIB), 32 * MIB);
            usleep(20 * 1000);
            REQUIRE(!munmap(other, 32 * MIB));
        }
    }
}
