/* Giving back: three quarters of each block of a locked mapping are unmapped. MADV_COLD cannot split a locked page. */
#include "held.h"

static void shape(size_t total) {
    char *memory = map(total);
    for (size_t offset = 0; offset < total; offset += MIB) fill(memory + offset, MIB), usleep(500);
    if (mlock(memory, total)) skip("RLIMIT_MEMLOCK is too low");
    printf("huge_when_locked %zu\n", smaps("AnonHugePages:"));
    for (size_t offset = 0; offset < total; offset += BLOCK) REQUIRE(!munmap(memory + offset, BLOCK / 4 * 3));
    REQUIRE(sum_of("/proc/self/status", "VmLck:") * KIB == total / 4);
    print_held(memory, memory + total);
}
