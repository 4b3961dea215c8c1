/* The kernel lets only a process with one thread enter a user namespace. */
#include <sched.h>

#include "hazard.h"

int main(void) {
    int status;
    char path[64];
    pid_t child = fork();
    if (child == 0) _exit(unshare(CLONE_NEWUSER) != 0 || raise(SIGSTOP) != 0);
    CHECK(waitpid(child, &status, WUNTRACED) == child);
    if (!WIFSTOPPED(status)) skip("cannot make a user namespace");
    snprintf(path, sizeof path, "/proc/%d/ns/user", child);
    int namespace = open(path, O_RDONLY);
    CHECK(kill(child, SIGCONT) == 0);
    expect_success(child);
    warm_up();
    CHECK(setns(namespace, CLONE_NEWUSER) == 0);
}
