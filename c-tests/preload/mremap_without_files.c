/* Neighbours that the kernel would have merged grow as one, in a process that can open nothing. */
#include "hazard.h"

int main(void) {
    const size_t small = 128 * KIB, large = 40 * MIB;
    wake();
    char *upper = map(large + small);
    CHECK(munmap(upper, small) == 0 && map_with(upper, small, READ_WRITE, ANONYMOUS) == upper);
    fill(upper, small + large, 5);
    struct rlimit files;
    CHECK(getrlimit(RLIMIT_NOFILE, &files) == 0 && setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, files.rlim_max}) == 0);
    char *grown = mremap(upper, small + large, 3 * large, MREMAP_MAYMOVE);
    CHECK(grown != MAP_FAILED && holds(grown, small + large, 5) && setrlimit(RLIMIT_NOFILE, &files) == 0);
}
