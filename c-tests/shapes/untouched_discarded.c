/* A vast slot is barely touched and discarded, as a WebAssembly runtime resets an instance. The work is counted. */
#include "untouched.h"

static char *slot;

static void use_and_discard(size_t size) {
    use_the_start(slot);
    REQUIRE(!madvise(slot, size, MADV_DONTNEED));
}

static void shape(size_t total) {
    slot = reserve(total);
    count_a_round(use_and_discard, total);
}
