/* A discard clears exactly its range, which stays in the pool and can be written when the pool is empty. */
#include "pool.h"

#define SIZE (17 * MIB)

int main(void) {
    char *memory = pooled(fill(map(SIZE), SIZE, 1), SIZE);
    const size_t ranges[][2] = {{PAGE, PAGE}, {2 * MIB, PAGE}, {4 * MIB, 4 * MIB}, {MIB, SIZE - MIB - PAGE}};
    for (size_t at = 0; at < COUNT(ranges); at++) {
        size_t offset = ranges[at][0], size = ranges[at][1];
        CHECK(!SHOW(madvise(memory + offset, size, MADV_DONTNEED) != 0));
        CHECK(holds(memory, offset, 1) && holds(memory + offset, size, 0));
        CHECK(holds(memory + offset + size, SIZE - offset - size, 1));
        drain_pool();
        fill(memory, SIZE, 1);
    }
    CHECK(!SHOW(madvise(memory + 3 * PAGE, 9 * MIB, MADV_FREE) != 0));
    SHOW(madvise(memory, SIZE, MADV_HUGEPAGE) != 0);
    pooled(fill(memory, SIZE, 2), SIZE);
    CHECK(SHOW(madvise(memory + 1, PAGE, MADV_DONTNEED) != 0) && SHOW(madvise(memory, PAGE, MADV_REMOVE) != 0));
    CHECK(holds(memory, SIZE, 2) && holds(fill(mremap(memory, SIZE, 2 * SIZE, MREMAP_MAYMOVE), SIZE, 3), SIZE, 3));
}
