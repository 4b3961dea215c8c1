// Runs its arguments with transparent huge pages disabled, as some container runtimes do.
#include <sys/prctl.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc > 1 && prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0) execv(argv[1], argv + 1);
    return 1;
}
