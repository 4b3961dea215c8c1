/* Giving back: most of a mapping is discarded while a child shares it, so that no split works until the child ends. */
#include <signal.h>

#include "held.h"

static void shape(size_t total) {
    char *memory = fill(map(total), total);
    printf("huge_at_fork %zu\n", smaps("AnonHugePages:"));
    REQUIRE(!fflush(stdout));
    pid_t child = fork();
    if (child == 0) pause();
    for (size_t offset = 0; offset < total; offset += MIB) REQUIRE(!madvise(memory + offset, MIB / 8 * 7, MADV_DONTNEED));
    REQUIRE(!kill(child, SIGKILL) && wait(NULL) == child);
    sleep(1);
    print_held(memory, memory + total);
}
