/* Copy on write, as in a database's save: the child discards what it has written out, and the parent rewrites it. The
 * old huge pages are then partly mapped by both, and only the kernel can reclaim them. */
#include "shape.h"

static void shape(size_t total) {
    char *memory = fill(map(total), total), byte = 0;
    int saved[2], rewritten[2];
    REQUIRE(!pipe(saved) && !pipe(rewritten));
    pid_t child = fork();
    for (size_t offset = 0; offset < total; offset += MIB) {
        if (child == 0) {
            REQUIRE(!madvise(memory + offset, MIB / 16 * 15, MADV_DONTNEED));
            REQUIRE(write(saved[1], &byte, 1) == 1 && read(rewritten[0], &byte, 1) == 1);
        } else {
            REQUIRE(read(saved[0], &byte, 1) == 1);
            fill(memory + offset, MIB);
            REQUIRE(write(rewritten[1], &byte, 1) == 1);
        }
    }
    if (child == 0) _exit(0);
    int status;
    REQUIRE(wait(&status) == child && status == 0);
}
