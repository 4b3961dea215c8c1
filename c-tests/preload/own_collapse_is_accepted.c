/* The kernel refuses MADV_COLLAPSE under MADV_NOHUGEPAGE, which the program has not asked for. */
#include "hazard.h"

#define SIZE (64 * MIB)

static bool is_refused(char *mapping) {
    char *block = mapping + SIZE / 2 - (uintptr_t)mapping % (2 * MIB);
    *block = 1;
    return madvise(block, 2 * MIB, COLLAPSE) != 0 && errno == EINVAL;
}

int main(void) {
    char *unseen = (char *)raw_call(SYS_mmap, 0, SIZE, READ_WRITE, ANONYMOUS, -1, 0);
    warm_up();
    char *mapping = fill(map(SIZE), SIZE / 4 + 2 * MIB, 1);
    CHECK(is_refused(mapping) == is_refused(unseen));
    CHECK((syscall(SYS_madvise, mapping, SIZE / 4, COLLAPSE) != 0 && errno == EINVAL) <= is_refused(unseen));
    CHECK(mremap(mapping, SIZE, SIZE + MIB, MREMAP_MAYMOVE) != MAP_FAILED);
}
