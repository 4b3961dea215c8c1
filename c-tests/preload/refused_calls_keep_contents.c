/* A call that the kernel refuses leaves the memory that it names as it was. */
#include "hazard.h"

int main(void) {
    wake();
    char *mapping = fill(map(8 * MIB), 8 * MIB, 7);
    CHECK(mmap(mapping, 8 * MIB, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 1) == MAP_FAILED && holds(mapping, 8 * MIB, 7));
    mapping = fill(map(8 * MIB), 8 * MIB, 7);
    CHECK(munmap(mapping, (size_t)1 << 62) != 0 && holds(mapping, 8 * MIB, 7));
}
