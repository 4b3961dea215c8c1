/* Small buffers, spread over dense memory, for an unprivileged user to pin. The kernel charges a whole huge page for
 * each one that a buffer touches, so they fit the limit only on small pages. */
#pragma once
#include <sys/uio.h>

#include "hazard.h"

static struct iovec buffers[12];

static inline void prepare_buffers(void) {
    need_small_pages_by_default();
    warm_up();
    for (size_t at = 0; at < COUNT(buffers); at++) {
        grow(4 * MIB);
        char *start = at % 3 ? aligned_alloc(PAGE, 32 * KIB) : fill(map(2 * MIB), 2 * MIB, 1);
        buffers[at] = (struct iovec){fill(start, 32 * KIB, 3), 32 * KIB};
    }
    if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){MIB, MIB}) != 0) skip("RLIMIT_MEMLOCK is too low");
    if (geteuid() == 0) become_a_new_user();
}

static inline void expect_buffers_intact(void) {
    for (size_t at = 0; at < COUNT(buffers); at++) CHECK(holds(buffers[at].iov_base, buffers[at].iov_len, 3));
}
