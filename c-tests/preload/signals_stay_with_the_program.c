/* A signal that the program blocks stays pending. The kernel would hand it to a watcher that had not blocked it. */
#include "hazard.h"

int main(void) {
    sigset_t before, after, all;
    sigfillset(&all);
    CHECK(sigprocmask(SIG_BLOCK, NULL, &before) == 0);
    warm_up();
    CHECK(sigprocmask(SIG_BLOCK, &all, &after) == 0);
    for (int number = 1; number <= SIGRTMAX; number++) {
        CHECK(sigismember(&before, number) == sigismember(&after, number));
        if (number == SIGKILL || number == SIGSTOP || !sigismember(&all, number)) continue;
        CHECK(kill(getpid(), number) == 0 && usleep(200) == 0 && sigwaitinfo(&all, NULL) == number);
    }
}
