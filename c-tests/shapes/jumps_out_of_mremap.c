/* Sparse, after a timer's handler has jumped out of `mremap` many times. */
#include <setjmp.h>
#include <signal.h>

#include "shape.h"

static sigjmp_buf outside;

static void jump(int signal) { siglongjmp(outside, signal); }

static void shape(size_t total) {
    static int jumps;
    char *volatile sparse = map(total), *volatile remapped = map(2 * BLOCK);
    signal(SIGALRM, jump);
    sigsetjmp(outside, 1);
    if (jumps++ < 40) {
        ualarm(500, 0);
        for (;;) mremap(remapped, 2 * BLOCK, 2 * BLOCK, 0);
    }
    touch_each_block(sparse, total);
}
