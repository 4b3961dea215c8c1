/* A vfork child shares the shim's memory but not its threads, and calls interposed functions before it execs. */
#include "churn.h"

static void run_child(char *self, int round) {
    pid_t child = vfork();
    if (child == 0) {
        CHECK(setgid(getgid()) == 0 && setuid(getuid()) == 0);
        if (round % 2) execl(self, self, "child", NULL);
        _exit(round % 2);
    }
    expect_success(child);
}

int main(int argc, char **argv) {
    if (argc > 1) return 0;
    warm_up();
    start_churners();
    for (int round = 0; round < 40; round++) run_child(argv[0], round);
    stop_churners();
    churn_for(2);
}
