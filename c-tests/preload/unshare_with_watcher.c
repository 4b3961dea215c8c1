/* The kernel refuses these calls to a process with a second thread. */
#include <sched.h>

#include "hazard.h"

int main(void) {
    warm_up();
    for (int round = 0; round < 20; round++) {
        SHOW(unshare(CLONE_THREAD | CLONE_VM) != 0);
        CHECK(calloc(1, PROBATION) != NULL);
        SHOW(syscall(SYS_unshare, CLONE_SIGHAND) != 0);
        CHECK(calloc(1, PROBATION) != NULL);
    }
    SHOW(unshare(CLONE_NEWUSER) != 0);
    warm_up();
    /* After this one the kernel refuses to start threads. */
    SHOW(unshare(CLONE_NEWPID) != 0);
    SHOW(warm_up() == NULL);
}
