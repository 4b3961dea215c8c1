/* A crash handler calls _exit on the smallest signal stack, above a guard. */
#include "hazard.h"

static void leave(int signal) { _exit(signal != SIGUSR1); }

int main(void) {
    size_t size = sysconf(_SC_MINSIGSTKSZ) + 4 * KIB;
    char *guard = map(PAGE + size);
    CHECK(mprotect(guard, PAGE, PROT_NONE) == 0);
    CHECK(sigaltstack(&(stack_t){.ss_sp = guard + PAGE, .ss_size = size}, NULL) == 0);
    CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = leave, .sa_flags = SA_ONSTACK}, NULL) == 0);
    raise(SIGUSR1);
    return 1;
}
