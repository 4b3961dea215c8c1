/* The only thread ends by a raw system call while the watcher is about to leave. */
#include "hazard.h"

int main(void) {
    pid_t child = fork();
    if (child == 0) {
        CHECK(munmap(fill(map(64 * MIB), 64 * MIB, 1), 64 * MIB) == 0);
        syscall(SYS_exit, 7);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 7);
}
