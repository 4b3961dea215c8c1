/* Writes what it inherited to the file named by its argument: open descriptors, ignored and blocked signals. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>

enum { DESCRIPTORS = 64 };

int main(int argc, char **argv) {
    int is_open[DESCRIPTORS];
    for (int descriptor = 0; descriptor < DESCRIPTORS; descriptor++)
        is_open[descriptor] = fcntl(descriptor, F_GETFD) >= 0;

    FILE *out = argc == 2 ? fopen(argv[1], "w") : NULL;
    if (!out)
        return 1;
    for (int descriptor = 0; descriptor < DESCRIPTORS; descriptor++)
        if (is_open[descriptor])
            fprintf(out, "open %d\n", descriptor);

    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            fprintf(out, "ignored %d\n", number);
        if (sigismember(&mask, number) == 1)
            fprintf(out, "blocked %d\n", number);
    }
    return fclose(out) != 0;
}
