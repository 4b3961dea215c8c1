/* After mlockall(MCL_FUTURE) each new mapping is locked, and after munlockall none is. */
#include "hazard.h"

/* The kernel refuses to discard locked memory. */
static bool is_locked(char *mapping, size_t size) {
    return madvise(mapping, size, MADV_DONTNEED) == -1 && errno == EINVAL;
}

int main(void) {
    warm_up();
    if (mlockall(MCL_FUTURE) != 0 || mmap(NULL, 6 * MIB, PROT_NONE, ANONYMOUS, -1, 0) == MAP_FAILED)
        skip("the limit on locked memory is too low");
    CHECK(munlockall() == 0 && mlockall(MCL_FUTURE) == 0);
    EACH_SIZE(size) {
        size_t before = status_bytes("VmLck:");
        char *mapping = map(size);
        CHECK(is_locked(mapping, size) && status_bytes("VmLck:") == before + size);
        CHECK(munmap(mapping, size) == 0);
    }
    CHECK(munlockall() == 0);
    EACH_SIZE(size) CHECK(!is_locked(map(size), size));
}
