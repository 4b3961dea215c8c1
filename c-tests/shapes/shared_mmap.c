/* Dense: shared anonymous memory, filled by a forked child that must not scan it, and read by the parent. */
#include "shape.h"

static void shape(size_t total) {
    volatile char *memory = map_with(NULL, total + 4 * KIB, PROT_READ | PROT_WRITE, MAP_SHARED);
    if (fork() == 0) {
        fill((char *)memory, total);
        _exit(sum_of("/proc/self/status", "Threads:") != 1);
    }
    int status;
    REQUIRE(wait(&status) > 0 && status == 0);
    usleep(300 * 1000);
    for (size_t offset = 0; offset < total; offset += 4 * KIB) REQUIRE(memory[offset] == 0x5a);
}
