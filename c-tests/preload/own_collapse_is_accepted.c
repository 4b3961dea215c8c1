/* The kernel refuses MADV_COLLAPSE under MADV_NOHUGEPAGE, which the program has not asked for. */
#include "hazard.h"

int main(void) {
    warm_up();
    char *mapping = map(64 * MIB), *block = mapping + 32 * MIB - (uintptr_t)mapping % (2 * MIB);
    *block = 1;
    printf("refused: %d\n", madvise(block, 2 * MIB, COLLAPSE) != 0 && errno == EINVAL);
    CHECK(mremap(mapping, 64 * MIB, 65 * MIB, MREMAP_MAYMOVE) != MAP_FAILED);
}
