/* A timer whose signal mostly arrives inside a hook. Only mmap and munmap are interrupted, since malloc may not be. */
#pragma once
#include <signal.h>
#include <sys/time.h>

#include "shape.h"

static volatile int interruptions;

static inline void interrupt_soon(void) {
    REQUIRE(!setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20 + interruptions * 37 % 400}, NULL));
}

/* A handler that jumps away leaves the last mapping behind, so that is unmapped first. */
static inline void map_until_interrupted(int times) {
    static char *volatile held;
    while (interruptions < times) {
        char *last = held;
        held = NULL;
        if (last) REQUIRE(!munmap(last, 4 * MIB));
        held = map(4 * MIB);
        held[0] = 1;
    }
}
