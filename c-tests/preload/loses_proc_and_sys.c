/* /proc and /sys go away under a running shim. */
#include <sched.h>

#include "churn.h"

int main(void) {
    char *block = warm_up();
    if (chroot(".") != 0 && (unshare(CLONE_NEWUSER) != 0 || chroot(".") != 0)) skip("cannot chroot");
    fill(block, PROBATION, 1);
    warm_up();
    churn_for(4);
    CHECK(holds(block, PROBATION, 1));
}
