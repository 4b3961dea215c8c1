/* Advice applies to its own range, and not to neighbours that share a huge page with it. */
#include "hazard.h"

int main(void) {
    warm_up();
    EACH_SIZE(size) {
        char *wiped = fill(map(size), size, 1), *withheld = fill(map(size), size, 2), *plain = fill(map(size), size, 3);
        CHECK(madvise(wiped, size, MADV_WIPEONFORK) == 0 && madvise(withheld, size, MADV_DONTFORK) == 0);
        CHECK(madvise(plain, PAGE, MADV_DONTNEED) == 0 && holds(plain, PAGE, 0));
        pid_t child = fork();
        if (child == 0)
            _exit(!(is_unmapped(withheld, size) && holds(wiped, size, 0) && holds(plain + PAGE, size - PAGE, 3)));
        expect_success(child);
        CHECK(holds(wiped, size, 1) && holds(withheld, size, 2));
    }
}
