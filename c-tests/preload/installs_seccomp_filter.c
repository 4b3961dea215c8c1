/* After this filter any call of the shim's own is fatal, at exit too.
 * Arguments: how to install it (see filter.h), and when: "cold" or "warm". */
#include "churn.h"
#include "filter.h"

int main(int argc, char **argv) {
    CHECK(argc == 3);
    /* glibc's first malloc calls getrandom. */
    free(malloc(1));
    if (strcmp(argv[2], "warm") == 0) warm_up();
    const int calls[] = {CHURN_CALLS, SYS_clock_nanosleep};
    allow_only(argv[1], calls, COUNT(calls));
    fill(warm_up(), PROBATION / 2, 1);
    churn_for(3);
    /* Time for a watcher, if one is left, to make a call. */
    usleep(50000);
}
