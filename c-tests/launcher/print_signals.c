/* Prints its process ID, and then the number of each signal that it gets. SIGTSTP stops it as usual. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
    sigset_t set;
    sigfillset(&set);
    sigdelset(&set, SIGTSTP);
    sigdelset(&set, SIGCONT);
    sigprocmask(SIG_BLOCK, &set, NULL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("%d\n", getpid());
    for (;;) {
        int number = sigwaitinfo(&set, NULL);
        if (number > 0)
            printf("%d\n", number);
        if (number == SIGRTMAX)
            return 0;
    }
}
