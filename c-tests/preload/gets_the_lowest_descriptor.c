/* The shim keeps no descriptor, and the watcher never takes one from under the program, even briefly. */
#include "hazard.h"

int main(void) {
    for (int file = 3; file < 1024; file++) close(file);
    char *block = warm_up();
    for (size_t at = 0; at < PROBATION / 2; at += 8 * KIB) {
        fill(block + at, 8 * KIB, 1);
        for (int round = 0; round < 40; round++) CHECK(dup(0) == 3 && close(3) == 0);
    }
    for (int file = 3; file < 1024; file++) CHECK(fcntl(file, F_GETFD) == -1);
}
