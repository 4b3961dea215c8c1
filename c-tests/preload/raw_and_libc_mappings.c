/* A mapping made one way can be unmapped another way, also where the shim sees only one of the two calls. */
#include "hazard.h"

static char *map_by(int how, size_t size) {
    switch (how) {
    case 0: return map(size);
    case 1: return mmap64(NULL, size, READ_WRITE, ANONYMOUS, -1, 0);
    case 2: return (char *)syscall(SYS_mmap, 0L, size, (long)READ_WRITE, (long)ANONYMOUS, -1L, 0L);
    default: return (char *)raw_call(SYS_mmap, 0, size, READ_WRITE, ANONYMOUS, -1, 0);
    }
}

static long unmap_by(int how, char *start, size_t size) {
    switch (how) {
    case 0: return munmap(start, size);
    case 1: return syscall(SYS_munmap, start, size);
    default: return raw_call(SYS_munmap, (long)start, size, 0, 0, 0, 0);
    }
}

int main(void) {
    warm_up();
    EACH_SIZE(size)
        for (int pair = 0; pair < 4 * 3; pair++) {
            char *mapping = map_by(pair / 3, size);
            CHECK(holds(mapping, size, 0));
            CHECK(unmap_by(pair % 3, fill(mapping, size, 1), size) == 0 && is_unmapped(mapping, size));
        }
}
