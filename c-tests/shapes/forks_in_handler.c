/* A handler forks while its own thread is inside a hook. The forks are counted. */
#include "../preload/wrappers/counting.h"
#include "interrupted.h"

#define FORKS 24

static void fork_and_wait(int number) {
    toggle_counting();
    if (fork() == 0) _exit(number);
    toggle_counting();
    REQUIRE(wait(NULL) > 0);
    if (++interruptions < FORKS) interrupt_soon();
}

static void shape(size_t total) {
    small_mallocs(total);
    signal(SIGALRM, fork_and_wait);
    interrupt_soon();
    map_until_interrupted(FORKS);
}
