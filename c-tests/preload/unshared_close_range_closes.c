/* A watcher that kept the old table of descriptors would hold the pipe open. Argument: "libc" or "syscall". */
#include <linux/close_range.h>

#include "hazard.h"

int main(int argc, char **argv) {
    int ends[2];
    char byte;
    CHECK(pipe2(ends, O_NONBLOCK) == 0);
    warm_up();
    bool by_name = strcmp(argv[argc - 1], "libc") == 0;
    long result = by_name ? close_range(ends[1], ends[1], CLOSE_RANGE_UNSHARE)
                          : syscall(SYS_close_range, ends[1], ends[1], CLOSE_RANGE_UNSHARE);
    if (result != 0) skip("the kernel has no close_range");
    CHECK(read(ends[0], &byte, 1) == 0);
}
