/* Sets up a process and runs a command in it: start_with [close N | open N | ignore N | block N]... -- COMMAND... */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int at = 1;
    for (; at + 1 < argc && strcmp(argv[at], "--") != 0; at += 2) {
        const char *step = argv[at];
        int number = atoi(argv[at + 1]);
        if (strcmp(step, "close") == 0) {
            close(number);
        } else if (strcmp(step, "open") == 0) {
            dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), number);
        } else if (strcmp(step, "ignore") == 0) {
            signal(number, SIG_IGN);
        } else {
            sigset_t set;
            sigemptyset(&set);
            sigaddset(&set, number);
            sigprocmask(SIG_BLOCK, &set, NULL);
        }
    }
    execv(argv[at + 1], argv + at + 1);
    return 1;
}
