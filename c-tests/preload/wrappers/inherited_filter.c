/* Runs a command under a filter that the shim never saw installed. Beyond the command's own needs, it allows only
 * the calls that the shim is documented to make there. */
#include "../filter.h"

int main(int argc, char **argv) {
    const int calls[] = {CHURN_CALLS, START_CALLS, SYS_madvise, SYS_clock_gettime, SYS_getpid, SYS_futex,
                         getenv("HUGESHIM_POOL") ? SYS_rt_sigprocmask : SYS_futex,
                         getenv("HUGESHIM_REPORT") ? SYS_getrusage : SYS_futex};
    allow_only("prctl", calls, COUNT(calls));
    CHECK(argc > 1 && execv(argv[1], argv + 1) == 0);
}
