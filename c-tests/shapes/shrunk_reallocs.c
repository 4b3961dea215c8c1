/* Giving back: buffers grow by realloc to just under two blocks, are filled, and shrink by a third. */
#include "shape.h"

static void shape(size_t total) {
    for (size_t used = 0; used < total; used += BLOCK) {
        char *buffer = fill(realloc(fill(malloc(MIB), MIB), 3990 * KIB), 3990 * KIB);
        REQUIRE((buffer = realloc(buffer, 2660 * KIB)) && buffer[2660 * KIB - 1] == 0x5a);
    }
}
