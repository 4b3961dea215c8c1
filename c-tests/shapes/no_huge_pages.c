/* The program asks for small pages, in mappings that had earned trust. */
#include "shape.h"

static void shape(size_t total) {
    for (int i = 0; i < 8; i++) REQUIRE(!munmap(fill(map(4 * MIB), 4 * MIB), 4 * MIB));
    for (size_t used = 0, size = 4 * MIB; used < total; used += size, size *= 2) {
        char *memory = map(size);
        REQUIRE(!madvise(memory, size, MADV_NOHUGEPAGE));
        fill(memory, size);
    }
}
