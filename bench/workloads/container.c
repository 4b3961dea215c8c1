// Usage: container init COMMAND... | container run COMMAND...
// Lets MADV_COLLAPSE fail in one arm, and changes nothing else. The shim starts no thread under a seccomp filter unless
// process 1 has as many filters, as it has in a container. So `init` is process 1 of a PID namespace, and takes one
// filter for itself. `run` puts one on the command of every arm, which refuses the call only if NO_COLLAPSE is set.
#include <err.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COLLAPSE_ADVICE = 25 };

static void answer_collapse_with(unsigned verdict) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 2),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, COLLAPSE_ADVICE, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, verdict),
    };
    struct sock_fprog filter = {.len = sizeof steps / sizeof *steps, .filter = steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L)) err(1, "PR_SET_NO_NEW_PRIVS");
    if (prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter)) err(1, "PR_SET_SECCOMP");
}

static _Noreturn void become(char **command) {
    execvp(command[0], command);
    err(127, "%s", command[0]);
}

static int init(char **command) {
    if (getpid() != 1) errx(2, "init must be process 1 of a PID namespace");
    int filtered[2], status;
    if (pipe(filtered)) err(1, "pipe");
    // The child must not inherit the filter, nor start before process 1 has it.
    pid_t child = fork();
    if (child < 0) err(1, "fork");
    if (child == 0) {
        char nothing;
        close(filtered[1]);
        if (read(filtered[0], &nothing, 1) < 0) err(1, "read");
        close(filtered[0]);
        become(command);
    }
    answer_collapse_with(SECCOMP_RET_ALLOW);
    close(filtered[1]);
    if (waitpid(child, &status, 0) < 0) err(1, "waitpid");
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int main(int argc, char **argv) {
    if (argc > 2 && !strcmp(argv[1], "init")) return init(argv + 2);
    if (argc <= 2 || strcmp(argv[1], "run")) errx(2, "usage: container init|run COMMAND...");
    answer_collapse_with(getenv("NO_COLLAPSE") ? SECCOMP_RET_ERRNO | EINVAL : SECCOMP_RET_ALLOW);
    become(argv + 2);
}
