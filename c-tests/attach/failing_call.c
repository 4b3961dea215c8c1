/* Usage: failing_call CALL ERRNO COMMAND...
 * Runs a command as on an older kernel, where the system call with that number fails. */
#include "preload/filter.h"

int main(int count, char **arguments) {
    CHECK(count > 3);
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, atoi(arguments[1]), 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | atoi(arguments[2])),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    install("prctl", (struct sock_fprog){COUNT(code), code});
    return execv(arguments[3], arguments + 3);
}
