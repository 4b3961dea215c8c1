// Usage: starts TIMES
// Starts a small process so many times, one after another.
#include <err.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>

extern char **environ;

int main(int argc, char **argv) {
    if (argc != 2) errx(2, "usage: starts TIMES");
    char *command[] = {"/bin/true", NULL};
    for (long times = atol(argv[1]); times > 0; times--) {
        pid_t child;
        int status;
        if (posix_spawn(&child, command[0], NULL, NULL, command, environ)) errx(1, "cannot start %s", command[0]);
        if (waitpid(child, &status, 0) < 0 || status != 0) errx(1, "%s failed", command[0]);
    }
}
