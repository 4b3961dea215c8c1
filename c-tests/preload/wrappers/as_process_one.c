/* Runs a command as process 1 of a new PID namespace, with a /proc to match. */
#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include "../hazard.h"

int main(int argc, char **argv) {
    const int spaces = CLONE_NEWNS | CLONE_NEWPID;
    CHECK(argc > 1);
    if (unshare(spaces) != 0 && unshare(CLONE_NEWUSER | spaces) != 0) skip("cannot make a PID namespace");
    if (fork() == 0) {
        if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 || mount("proc", "/proc", "proc", 0, NULL) != 0)
            skip("cannot mount in a new namespace");
        CHECK(execv(argv[1], argv + 1) == 0);
    }
    int status;
    CHECK(wait(&status) > 0 && WIFEXITED(status));
    return WEXITSTATUS(status);
}
