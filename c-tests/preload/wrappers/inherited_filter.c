/* Runs a command under a filter that the shim never saw installed. Beyond the command's own needs, it allows only
 * the calls that the shim is documented to make there. */
#include "../filter.h"

#define BASIC_CALLS CHURN_CALLS, START_CALLS, SYS_madvise, SYS_clock_gettime, SYS_getpid, SYS_futex
#define CONTAINER_CALLS \
    SYS_mincore, SYS_process_vm_readv, SYS_gettid, SYS_ioctl, SYS_msync, SYS_munlock, SYS_shmctl, SYS_pwrite64, SYS_unshare, SYS_clone, \
        SYS_rt_sigprocmask, SYS_prctl, SYS_close_range, SYS_getrusage, SYS_waitid, SYS_tgkill, SYS_kill, SYS_exit

int main(int argc, char **argv) {
    const int basic[] = {BASIC_CALLS, getenv("HUGESHIM_REPORT") ? SYS_getrusage : SYS_futex};
    const int container[] = {BASIC_CALLS, CONTAINER_CALLS};
    /* Process 1's filter passes for a container's, and there a hugetlb pool takes more than the basic calls. */
    if (getpid() == 1 && getenv("HUGESHIM_POOL")) allow_only("prctl", container, COUNT(container));
    else allow_only("prctl", basic, COUNT(basic));
    CHECK(argc > 1 && execv(argv[1], argv + 1) == 0);
}
