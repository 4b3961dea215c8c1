/* `_Fork` runs no handlers, so its child may inherit the watcher's claim on a block, and no watcher to give it up.
 * The child must not wait for that. A wait shows as many voluntary context switches. */
#include "hazard.h"

#define SIZE (64 * MIB)

static long sleeps(void) {
    struct rusage usage;
    CHECK(getrusage(RUSAGE_SELF, &usage) == 0);
    return usage.ru_nvcsw;
}

static void unmap_in_child(char *memory) {
    pid_t child = _Fork();
    if (child == 0) {
        long before = sleeps();
        CHECK(munmap(memory, SIZE) == 0 && sleeps() - before < 50);
        _exit(0);
    }
    expect_success(child);
}

int main(void) {
    wake();
    for (int round = 0; round < 4; round++) {
        char *memory = map(SIZE);
        for (size_t at = 0; at < SIZE; at += MIB) {
            fill(memory + at, MIB, 1);
            usleep(at / MIB % 7 * 100);
            unmap_in_child(memory);
        }
        CHECK(munmap(memory, SIZE) == 0);
    }
}
