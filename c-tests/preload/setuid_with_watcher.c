/* When the program gives up privileges, no thread keeps them. */
#include <glob.h>
#include <grp.h>

#include "hazard.h"

#define NOBODY 65534

static void read_credentials(const char *path, char *credentials) {
    FILE *status = fopen(path, "r");
    /* A thread may end while it is being read. */
    if (status == NULL) return;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (!strncmp(line, "Uid:", 4) || !strncmp(line, "Gid:", 4) || !strncmp(line, "Groups:", 7))
            strcat(credentials, line);
    fclose(status);
}

static void expect_threads_to_agree(void) {
    char ours[1024] = "";
    glob_t threads;
    read_credentials("/proc/self/status", ours);
    CHECK(glob("/proc/self/task/*/status", 0, NULL, &threads) == 0);
    for (size_t at = 0; at < threads.gl_pathc; at++) {
        char theirs[1024] = "";
        read_credentials(threads.gl_pathv[at], theirs);
        CHECK(*theirs == '\0' || strcmp(ours, theirs) == 0);
    }
}

#define IN_CHILD(call) \
    do { \
        pid_t child = fork(); \
        if (child == 0) { \
            warm_up(); \
            if ((call) != 0) _exit(77); \
            expect_threads_to_agree(); \
            _exit(0); \
        } \
        int status; \
        CHECK(waitpid(child, &status, 0) == child); \
        if (status == 77 << 8) skip("changing IDs needs root"); \
        CHECK(status == 0 && #call); \
    } while (0)

int main(void) {
    IN_CHILD(setuid(NOBODY));
    IN_CHILD(seteuid(NOBODY));
    IN_CHILD(setreuid(NOBODY, NOBODY));
    IN_CHILD(setresuid(NOBODY, NOBODY, NOBODY));
    IN_CHILD(setgid(NOBODY));
    IN_CHILD(setegid(NOBODY));
    IN_CHILD(setregid(NOBODY, NOBODY));
    IN_CHILD(setresgid(NOBODY, NOBODY, NOBODY));
    IN_CHILD(setgroups(1, &(gid_t){NOBODY}));
    IN_CHILD(initgroups("nobody", NOBODY));
    IN_CHILD(syscall(SYS_setresuid, NOBODY, NOBODY, NOBODY));
}
