/* Seccomp filters that kill the process on a call that they do not allow. */
#pragma once
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>

#include "hazard.h"

/* What `churn` and printing need. */
#define CHURN_CALLS SYS_brk, SYS_mmap, SYS_mremap, SYS_munmap, SYS_write, SYS_exit_group

#ifdef __x86_64__
#define ARCHITECTURE_CALLS SYS_access, SYS_arch_prctl
#else
#define ARCHITECTURE_CALLS SYS_faccessat
#endif

/* What exec, glibc's loader and glibc's start-up need. */
#define START_CALLS \
    ARCHITECTURE_CALLS, SYS_execve, SYS_execveat, SYS_openat, SYS_read, SYS_pread64, SYS_close, SYS_fstat, SYS_newfstatat, \
        SYS_mprotect, SYS_set_tid_address, SYS_set_robust_list, SYS_rseq, SYS_prlimit64, SYS_getrandom

/* `how` is "prctl", "seccomp", or "tsync" for every thread. */
static inline void install(const char *how, struct sock_fprog program) {
    if (prctl(PR_GET_SECCOMP) < 0) skip("the kernel has no seccomp");
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    long flags = strcmp(how, "tsync") == 0 ? SECCOMP_FILTER_FLAG_TSYNC : 0;
    if (strcmp(how, "prctl") == 0) CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
    else CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program) == 0);
}

static inline void allow_only(const char *how, const int *calls, size_t count) {
    struct sock_filter code[2 * count + 2], *next = code;
    *next++ = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr));
    for (size_t at = 0; at < count; at++) {
        *next++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[at], 0, 1);
        *next++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    }
    *next = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
    install(how, (struct sock_fprog){COUNT(code), code});
}

static inline void forbid_only(int call) {
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    install("prctl", (struct sock_fprog){COUNT(code), code});
}
