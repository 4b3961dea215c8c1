/* A child must not inherit a lock that another thread held, or state that it had half written. */
#include "churn.h"

int main(void) {
    char *block = warm_up();
    start_churners();
    for (int round = 0; round < 12; round++) {
        pid_t child = fork();
        if (child == 0) {
            churn_for(1);
            CHECK(holds(map(192 * KIB), 192 * KIB, 0) && holds(block, PROBATION, 0));
            round % 2 ? exit(0) : _exit(0);
        }
        expect_success(child);
    }
    stop_churners();
}
