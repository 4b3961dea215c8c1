/* glibc still reports a large block whose size an overflow has replaced, and no other memory is lost first. */
#include "hazard.h"

enum { SIZE = 200 * KIB, BLOCKS = 32 };
static char *blocks[BLOCKS];

static void on_abort(int signal) { _exit(signal != SIGABRT || !holds(blocks[BLOCKS - 1], SIZE, 3)); }

int main(void) {
    warm_up();
    wake();
    for (int i = 0; i < BLOCKS; i++) blocks[i] = fill(malloc(SIZE), SIZE, 3);
    for (int resizes = 0; resizes < 2; resizes++) {
        pid_t child = fork();
        if (child == 0) {
            CHECK(close(STDERR_FILENO) == 0 && signal(SIGABRT, on_abort) != SIG_ERR);
            size_t *volatile victim = (size_t *)blocks[BLOCKS / 2];
            /* glibc finds that the chunk would wrap around the address space. */
            victim[-1] = -(size_t)(16 * MIB) | 1;
            resizes ? (void)fill(realloc(victim, 2 * SIZE), 1, 0) : free(victim);
            _exit(1);
        }
        expect_success(child);
    }
}
