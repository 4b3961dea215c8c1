/* A watcher with a copy of the descriptor table would hold the pipe open. */
#include "hazard.h"

int main(void) {
    int ends[2];
    char byte;
    CHECK(pipe(ends) == 0);
    warm_up();
    CHECK(close(ends[1]) == 0 && read(ends[0], &byte, 1) == 0);
}
