/* Zero and near-overflow lengths, unaligned offsets and addresses, and bad flags get the kernel's own answer. */
#include "hazard.h"

int main(void) {
    const size_t lengths[] = {0, SIZE_MAX, SIZE_MAX - PAGE + 1, SIZE_MAX - MIB, SIZE_MAX - 2 * MIB + 1, SIZE_MAX / 2};
    warm_up();
    EACH_SIZE(size) {
        char *kept = fill(map(size), size, 1);
        for (size_t at = 0; at < COUNT(lengths); at++) {
            CHECK(SHOW(mmap(NULL, lengths[at], READ_WRITE, ANONYMOUS, -1, 0) == MAP_FAILED));
            CHECK(SHOW(mmap(NULL, lengths[at], PROT_NONE, ANONYMOUS | MAP_NORESERVE, -1, 0) == MAP_FAILED));
            CHECK(SHOW(mmap(NULL, lengths[at], READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0) == MAP_FAILED));
            CHECK(SHOW(mremap(kept, size, lengths[at], MREMAP_MAYMOVE) == MAP_FAILED));
            CHECK(SHOW(munmap(kept, lengths[at]) != 0));
        }
        SHOW(mmap(NULL, size, READ_WRITE, ANONYMOUS, -1, 1) == MAP_FAILED);
        SHOW(mmap(NULL, size, READ_WRITE, ANONYMOUS, -1, PAGE) == MAP_FAILED);
        SHOW(mmap(NULL, size, READ_WRITE, ANONYMOUS, 999, 0) == MAP_FAILED);
        SHOW(mmap(NULL, size, READ_WRITE, MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
        SHOW(mmap(NULL, size, READ_WRITE, MAP_PRIVATE, -1, 0) == MAP_FAILED);
        SHOW(mmap(NULL, size, READ_WRITE, MAP_SHARED_VALIDATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
        SHOW(mmap(kept + 1, size, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED);
        SHOW(munmap(kept + 1, size) != 0);
        SHOW(mprotect(kept + 1, size, PROT_NONE) != 0);
        SHOW(mprotect(kept, SIZE_MAX - MIB, PROT_NONE) != 0);
        SHOW(mprotect(kept, 0, PROT_NONE) != 0);
        SHOW(madvise(kept + 1, size, MADV_DONTNEED) != 0);
        SHOW(madvise(kept, SIZE_MAX - MIB, MADV_DONTNEED) != 0);
        SHOW(madvise(kept, size, -1) != 0);
        CHECK(holds(kept, size, 1));
    }
}
