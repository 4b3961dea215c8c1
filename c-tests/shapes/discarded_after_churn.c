/* Giving back: a full mapping is discarded and touched sparsely, after others of its size have gone unused. */
#include "shape.h"

static void shape(size_t total) {
    char *memory = fill(map(total), total);
    usleep(900 * 1000);
    for (int round = 0; round < 3; round++) REQUIRE(!munmap(map(total), total));
    for (int i = 0; i < 100 && sum_of("/proc/self/status", "Threads:") > 1; i++) usleep(20 * 1000);
    REQUIRE(!madvise(memory, total, MADV_DONTNEED));
    touch_each_block(memory, total);
}
