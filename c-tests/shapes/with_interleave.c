/* Runs a command that inherits an interleaving policy, as under `numactl --interleave=all`. */
#include "interleave.h"

int main(int argc, char **argv) {
    if (argc > 1 && !interleave_process()) execvp(argv[1], argv + 1);
    perror(argv[0]);
    return 1;
}
