/* A handler maps and unmaps memory on a small signal stack, above a guard, in a program with threads. */
#include "hazard.h"

static void map_and_unmap(int signal) {
    (void)signal;
    CHECK(munmap(map(4 * MIB), 4 * MIB) == 0);
}

static void *idle(void *unused) {
    pause();
    return unused;
}

int main(void) {
    wake();
    /* The dynamic linker needs more stack to bind a function than the call does. */
    map_and_unmap(0);
    /* 8 KiB, unless the kernel's own frame leaves too little of that. */
    size_t least = sysconf(_SC_MINSIGSTKSZ) + KIB, size = least > 8 * KIB ? least : 8 * KIB;
    char *guard = map(PAGE + size);
    CHECK(mprotect(guard, PAGE, PROT_NONE) == 0);
    CHECK(sigaltstack(&(stack_t){.ss_sp = guard + PAGE, .ss_size = size}, NULL) == 0);
    CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = map_and_unmap, .sa_flags = SA_ONSTACK}, NULL) == 0);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, idle, NULL) == 0);
    for (int round = 0; round < 5; round++) {
        CHECK(raise(SIGUSR1) == 0);
        grow(8 * MIB);
    }
}
