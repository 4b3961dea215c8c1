/* Giving back: an allocator purges through process_madvise on its own process. */
#include <sys/pidfd.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "held.h"

static void shape(size_t total) {
    char *memory = fill(map(total), total);
    int self = syscall(SYS_pidfd_open, getpid(), 0);
    printf("huge_before %zu\n", smaps("AnonHugePages:"));
    for (size_t offset = 0; offset < total; offset += MIB) {
        struct iovec range = {memory + offset, MIB / 8 * 7};
        long result = offset < total / 2 ? process_madvise(self, &range, 1, MADV_DONTNEED, 0)
                                         : syscall(SYS_process_madvise, self, &range, 1, MADV_DONTNEED, 0);
        if (result < 0) skip("before Linux 6.13, process_madvise cannot discard");
    }
    sleep(1);
    print_held(memory, memory + total);
}
