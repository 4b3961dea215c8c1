/* A filter that allows everything comes first, and then one that allows only what the next program needs. */
#include "filter.h"

int main(int argc, char **argv) {
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow}))
        skip("the kernel has no seccomp");
    const int calls[] = {CHURN_CALLS, START_CALLS};
    allow_only("prctl", calls, COUNT(calls));
    CHECK(argc > 1 && execv(argv[1], argv + 1) == 0);
}
