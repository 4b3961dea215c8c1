/* A fixed mapping that fails leaves what was there as it was, locked. */
#include <sys/resource.h>

#include "hazard.h"

int main(void) {
    warm_up();
    char *reserved = map_with(NULL, 256 * MIB, PROT_NONE, ANONYMOUS);
    char *locked = reserved + (3 * MIB - (uintptr_t)reserved % (2 * MIB));
    fill(map_with(locked, MIB, READ_WRITE, ANONYMOUS | MAP_FIXED), MIB, 7);
    if (mlock(locked, MIB) != 0) skip("RLIMIT_MEMLOCK is too low");
    CHECK(munmap(locked + MIB, 200 * MIB) == 0);
    struct rlimit limit = {status_bytes("VmSize:") + 10 * MIB, RLIM_INFINITY};
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
    CHECK(mmap(locked, 128 * MIB, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED);
    CHECK(status_bytes("VmLck:") == MIB && holds(locked, MIB, 7));
}
