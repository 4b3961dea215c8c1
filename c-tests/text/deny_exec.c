/* Runs a command that may not make any memory executable that was not so from the start. */
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { SET_MDWE = 65, REFUSE_EXEC_GAIN = 1, SKIPPED = 77 };

int main(int argc, char **argv) {
    if (prctl(SET_MDWE, REFUSE_EXEC_GAIN, 0, 0, 0)) return SKIPPED;
    if (argc > 1) execvp(argv[1], argv + 1);
    perror("deny_exec");
    return 1;
}
