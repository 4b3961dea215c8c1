/* A child has no watcher, and must not wait for its parent's. Nor may the two share what the shim had set aside. */
#include "churn.h"

int main(void) {
    char *block = warm_up();
    for (int round = 0; round < 4; round++) {
        /* The raw call runs no fork handlers. */
        pid_t child = round % 2 ? syscall(SYS_clone, SIGCHLD, 0L, 0L, 0L, 0L) : fork();
        CHECK(holds(map(192 * KIB), 192 * KIB, 0));
        if (child == 0) {
            CHECK(setuid(getuid()) == 0);
            fill(block, PROBATION / 4, 1);
            churn_for(1);
            exit(0);
        }
        expect_success(child);
        CHECK(holds(block, PROBATION, 0));
    }
}
