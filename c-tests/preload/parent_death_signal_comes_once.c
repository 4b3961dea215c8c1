/* When a parent with one thread ends, its child gets one signal, and by then has another parent. With a second
 * thread, the child would be handed to that first, and be signalled for each. */
#include <sys/prctl.h>

#include "hazard.h"

static void be_the_child(pid_t parent, int ready) {
    sigset_t death;
    CHECK(sigemptyset(&death) == 0 && sigaddset(&death, SIGRTMIN) == 0 && sigprocmask(SIG_BLOCK, &death, NULL) == 0);
    CHECK(prctl(PR_SET_PDEATHSIG, SIGRTMIN) == 0 && close(ready) == 0);
    CHECK(sigwaitinfo(&death, NULL) == SIGRTMIN);
    CHECK(getppid() != parent);
    CHECK(sigtimedwait(&death, NULL, &(struct timespec){.tv_nsec = 5 * 1000 * 1000}) < 0);
    _exit(0);
}

static void be_the_parent(int round) {
    int ready[2];
    pid_t self = getpid();
    fill(calloc(1, 128 * MIB), 8 * MIB, 1);
    CHECK(pipe(ready) == 0);
    if (fork() == 0) be_the_child(self, ready[1]);
    CHECK(close(ready[1]) == 0 && read(ready[0], ready, 1) == 0);
    fill(calloc(1, PROBATION), 4 * MIB, 1);
    usleep(2000);
    if (round % 3 == 0) exit(0);
    if (round % 3 == 1) _exit(0);
    raise(SIGKILL);
}

int main(void) {
    CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    for (int round = 0; round < 15; round++) {
        int status;
        pid_t parent = fork();
        if (parent == 0) be_the_parent(round);
        CHECK(waitpid(parent, NULL, 0) == parent);
        CHECK(wait(&status) > 0 && status == 0);
    }
}
