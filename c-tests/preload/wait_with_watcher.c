/* The watcher is nobody's child, and sends no SIGCHLD when it ends. */
#include "hazard.h"

int main(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    CHECK(sigprocmask(SIG_BLOCK, &signals, NULL) == 0);
    char *block = warm_up();
    CHECK(waitpid(-1, NULL, __WALL) == -1 && errno == ECHILD);
    free(block);
    CHECK(setuid(getuid()) == 0);
    CHECK(waitpid(-1, NULL, __WALL) == -1 && errno == ECHILD);
    CHECK(sigpending(&signals) == 0 && !sigismember(&signals, SIGCHLD));
}
