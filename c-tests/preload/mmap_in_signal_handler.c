/* A handler maps and unmaps while the code that it interrupted is inside the same calls. */
#include <sys/time.h>

#include "hazard.h"

static volatile sig_atomic_t signals;

static void map_and_unmap(size_t size, char mark) {
    char *mapping = map(size);
    CHECK(holds(mapping, 16 * KIB, 0));
    /* Filling the smallest size keeps the shim packing. */
    size_t used = size == SIZES[0] ? size : 16 * KIB;
    CHECK(holds(fill(mapping, used, mark), used, mark));
    CHECK(munmap(mapping, size) == 0);
}

/* The timer is set anew each time, so that main makes progress however slow the handler is. */
static void arm(void) { CHECK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 100}, NULL) == 0); }

static void on_timer(int number) {
    map_and_unmap(SIZES[signals++ % 8 ? 0 : 2], number);
    arm();
}

int main(void) {
    warm_up();
    signal(SIGALRM, on_timer);
    arm();
    for (int round = 0; round < 100 || signals < 500; round++) map_and_unmap(SIZES[round % 8 ? 0 : 3], 1);
    signal(SIGALRM, SIG_IGN);
}
