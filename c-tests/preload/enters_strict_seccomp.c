/* Strict mode allows read, write and a thread's exit. A watcher that was left running would keep the process alive. */
#include "filter.h"

int main(void) {
    warm_up();
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) != 0) skip("strict seccomp is refused under another filter");
    CHECK(write(1, "done\n", 5) == 5);
    syscall(SYS_exit, 0);
}
