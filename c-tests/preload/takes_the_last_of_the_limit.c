/* A request that just fits succeeds, though there is no room to align or round it. */
#include "hazard.h"

static void leave_room_for(size_t bytes) {
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_AS, &limit) == 0);
    limit.rlim_cur = status_bytes("VmSize:") + bytes + 256 * KIB;
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
}

int main(void) {
    warm_up();
    EACH_SIZE(size) {
        errno = EDOM;
        leave_room_for(size);
        char *mapping = fill(map(size), size, 1);
        leave_room_for(size);
        fill(mremap(mapping, size, 2 * size, MREMAP_MAYMOVE), 2 * size, 1);
        leave_room_for(size);
        fill(malloc(size), size, 1);
        CHECK(errno == EDOM);
        CHECK(SHOW(mmap(NULL, 16 * MIB, READ_WRITE, ANONYMOUS, -1, 0) == MAP_FAILED) && SHOW(!malloc(256 * MIB)));
    }
}
