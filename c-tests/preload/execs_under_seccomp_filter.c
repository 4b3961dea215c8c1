/* The filter allows what the next program needs and nothing more. Arguments: how to install it, and the program. */
#include "filter.h"

int main(int argc, char **argv) {
    CHECK(argc > 2);
    warm_up();
    const int calls[] = {CHURN_CALLS, START_CALLS};
    allow_only(argv[1], calls, COUNT(calls));
    CHECK(execv(argv[2], argv + 2) == 0);
}
