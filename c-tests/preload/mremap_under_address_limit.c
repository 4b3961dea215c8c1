/* A mapping too large to be advised whole grows by an eighth, under a limit that has no room for two of it. */
#include "hazard.h"

int main(void) {
    const size_t size = (size_t)6 << 30;
    wake();
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){size / 2 * 3, size / 2 * 3}) == 0);
    char *start = mmap(NULL, size, READ_WRITE, ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) skip("the host does not overcommit");
    start[0] = start[size - 1] = 1;
    start = mremap(start, size, size + size / 8, MREMAP_MAYMOVE);
    CHECK(start != MAP_FAILED && start[0] == 1 && start[size - 1] == 1);
}
