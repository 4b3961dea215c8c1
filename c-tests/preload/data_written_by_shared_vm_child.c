/* A CLONE_VM child is not a thread, but writes to the same .data. None of its writes is lost. */
#include <sched.h>

#include "large_data.h"

static volatile bool has_started, stop;
static pid_t child;

static int keep_counting(void *start) {
    for (size_t round = 0; !stop; round++, has_started = true)
        for (size_t at = 0; at < DATA_SIZE; at += 256 * KIB)
            if (((volatile size_t *)((char *)start + at))[1]++ != round) return 1;
    return 0;
}

static void start_child(void) {
    static char stack[64 * KIB] __attribute__((aligned(16)));
    array[MARKED] = 0;
    CHECK((child = clone(keep_counting, stack + sizeof stack, CLONE_VM | SIGCHLD, fill(data(), DATA_SIZE, 1))) > 0);
    while (!has_started) usleep(1000);
}
BEFORE_CONSTRUCTORS(start_child);

int main(void) {
    grow(192 * MIB);
    stop = true;
    expect_success(child);
}
