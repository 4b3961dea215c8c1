/* Loops of one call each on memory that never settles, beside huge pages. The calls are counted. */
#include "../preload/wrappers/counting.h"
#include "shape.h"

static void shape(size_t total) {
    char *dense = fill(map(total), total), *reserved = map_with(NULL, 64 * MIB, PROT_NONE, MAP_PRIVATE);
    char *block = malloc(300 * KIB);
    usleep(300 * 1000);
    toggle_counting();
    for (int round = 0; round < 3000; round++) {
        REQUIRE(!mprotect(reserved, 256 * KIB, PROT_READ | PROT_WRITE) && !mprotect(reserved, 256 * KIB, PROT_NONE));
        REQUIRE(!madvise(dense + total / 2, 64 * KIB, MADV_DONTNEED));
        REQUIRE(!munmap(fill(map(4 * MIB), 1), 4 * MIB));
        REQUIRE((block = realloc(block, 300 * KIB + round % 2 * 64)));
    }
    toggle_counting();
}
