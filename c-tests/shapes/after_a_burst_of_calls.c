/* Hundreds of calls come in a row on a small signal stack, between the mapping of an array and its use. */
#include <signal.h>

#include "shape.h"

static void map_and_unmap(int signal) {
    (void)signal;
    for (size_t i = 0; i < 600; i++) REQUIRE(!munmap(map(64 * KIB + i * 4 * KIB), 64 * KIB + i * 4 * KIB));
}

static void shape(size_t total) {
    char *memory = map(total);
    REQUIRE(!sigaltstack(&(stack_t){.ss_sp = map(24 * KIB), .ss_size = 24 * KIB}, NULL));
    REQUIRE(!sigaction(SIGUSR1, &(struct sigaction){.sa_handler = map_and_unmap, .sa_flags = SA_ONSTACK}, NULL));
    REQUIRE(!raise(SIGUSR1));
    fill(memory, total);
}
