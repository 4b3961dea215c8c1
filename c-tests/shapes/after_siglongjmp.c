/* A handler jumps out of hooks many times. Afterwards the program forks, which is counted, and uses memory densely. */
#include <setjmp.h>

#include "../preload/wrappers/counting.h"
#include "interrupted.h"

#define JUMPS 300
static sigjmp_buf top;

static void jump(int number) {
    interruptions++;
    siglongjmp(top, number);
}

static void be_interrupted(void) {
    signal(SIGALRM, jump);
    sigsetjmp(top, 1);
    if (interruptions < JUMPS) interrupt_soon();
    map_until_interrupted(JUMPS);
}

static void shape(size_t total) {
    small_mallocs(12 * MIB);
    be_interrupted();
    toggle_counting();
    if (fork() == 0) _exit(0);
    toggle_counting();
    REQUIRE(wait(NULL) > 0);
    heap_and_mapping(total);
}
