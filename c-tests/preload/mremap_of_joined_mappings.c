/* A mapping still grows as one after the program has replaced a part of it, or has mapped more right after it. */
#include "hazard.h"

static void grows(char *mapping, size_t size) {
    mapping = mremap(fill(mapping, size, 2), size, 2 * size, MREMAP_MAYMOVE);
    CHECK(mapping != MAP_FAILED && holds(mapping, size, 2) && munmap(mapping, 2 * size) == 0);
}

int main(void) {
    warm_up();
    grow(16 * MIB);
    for (size_t size = 4 * MIB; size <= 64 * MIB; size *= 4) {
        char *mapping = fill(map(size), size, 1), *part = mapping + size / 2;
        map_with(part, 3 * PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED);
        grows(mapping, size);

        mapping = fill(map(size), size, 1), part = mapping + size / 4;
        CHECK(munmap(part, size / 2) == 0 && map_with(part, size / 2, PROT_NONE, ANONYMOUS) == part);
        CHECK(mprotect(part, size / 2, READ_WRITE) == 0);
        grows(mapping, size);

        mapping = fill(map(size), size, 1), part = mapping + size / 2;
        CHECK(munmap(part, size / 2) == 0 && map_with(part, MIB, READ_WRITE, ANONYMOUS) == part);
        grows(mapping, size / 2 + MIB);
    }
}
