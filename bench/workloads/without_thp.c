// Usage: without_thp COMMAND...
// Runs the command with transparent huge pages disabled for it and its children.
#include <err.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc < 2) errx(2, "usage: without_thp COMMAND...");
    if (prctl(PR_SET_THP_DISABLE, 1L, 0L, 0L, 0L)) err(1, "PR_SET_THP_DISABLE");
    execvp(argv[1], argv + 1);
    err(127, "%s", argv[1]);
}
