/* The last task that RLIMIT_NPROC allows is the program's. Argument: "pthread_create", "fork", "vfork",
 * "posix_spawn" or "system". */
#include <spawn.h>
#include <sys/prctl.h>

#include "hazard.h"

static void *do_nothing(void *unused) { return unused; }

static void start_by_vfork(void) {
    pid_t child = vfork();
    if (child == 0) _exit(0);
    expect_success(child);
}

int main(int argc, char **argv) {
    const char *how = argv[argc - 1];
    pthread_t thread;
    pid_t child;
    /* The new user may not be able to read the library. */
    unsetenv("LD_PRELOAD");
    become_a_new_user();
    CHECK(prctl(PR_SET_DUMPABLE, 1) == 0 && setrlimit(RLIMIT_NPROC, &(struct rlimit){2, 2}) == 0);
    fill(warm_up(), 4 * MIB, 1);
    if (strcmp(how, "pthread_create") == 0) {
        CHECK(pthread_create(&thread, NULL, do_nothing, NULL) == 0 && pthread_join(thread, NULL) == 0);
    } else if (strcmp(how, "fork") == 0) {
        if ((child = fork()) == 0) _exit(0);
        expect_success(child);
    } else if (strcmp(how, "vfork") == 0) {
        start_by_vfork();
    } else if (strcmp(how, "posix_spawn") == 0) {
        CHECK(posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, environ) == 0);
        expect_success(child);
    } else {
        CHECK(system("exit 0") == 0);
    }
}
