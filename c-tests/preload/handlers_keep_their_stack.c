/* No handler runs in the middle of the shim's work, which is on a small stack of its own. */
#include <sys/time.h>

#include "hazard.h"

static char *top;

static void check_the_stack(int signal) {
    (void)signal;
    CHECK((size_t)(top - (char *)__builtin_frame_address(0)) < MIB);
}

int main(void) {
    top = __builtin_frame_address(0);
    CHECK(signal(SIGALRM, check_the_stack) != SIG_ERR);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL) == 0);
    for (int block = 0; block < 1024; block++) fill(malloc(64 * KIB), 64 * KIB, 1);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL) == 0);
}
