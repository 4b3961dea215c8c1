/* Giving back: most of a heap is freed and trimmed while a child shares it. */
#include <signal.h>

#include "held.h"

static void shape(size_t total) {
    size_t count = total / (32 * KIB);
    char **blocks = calloc(count, sizeof *blocks), *start = sbrk(0);
    for (size_t i = 0; i < count; i++) blocks[i] = fill(malloc(32 * KIB), 32 * KIB);
    printf("huge_at_fork %zu\n", smaps("AnonHugePages:"));
    REQUIRE(!fflush(stdout));
    pid_t child = fork();
    if (child == 0) pause();
    for (size_t i = 0; i < count - 1; i++)
        if (i % 16) free(blocks[i]);
    REQUIRE(malloc_trim(0) && !kill(child, SIGKILL) && wait(NULL) == child);
    sleep(1);
    print_held(start, sbrk(0));
}
