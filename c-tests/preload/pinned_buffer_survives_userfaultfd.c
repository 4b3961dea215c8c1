/* A buffer of zeroes that io_uring has pinned is still the program's memory after it opens a userfaultfd. */
#include <linux/io_uring.h>
#include <sys/uio.h>

#include "hazard.h"

#define USER_MODE_ONLY 1

static void *map_ring(int ring, off_t part) {
    void *start = mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, ring, part);
    CHECK(start != MAP_FAILED);
    return start;
}

int main(void) {
    wake();
    grow(16 * MIB);
    char *buffer = fill(map(2 * MIB), 2 * MIB, 0), *target = buffer + 8 * KIB;
    struct io_uring_params layout = {0};
    int ring = syscall(SYS_io_uring_setup, 4, &layout), ends[2];
    if (ring < 0) skip("the kernel refuses io_uring");
    char *submissions = map_ring(ring, IORING_OFF_SQ_RING), *completions = map_ring(ring, IORING_OFF_CQ_RING);
    struct io_uring_sqe *request = map_ring(ring, IORING_OFF_SQES);
    CHECK(syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, &(struct iovec){buffer, 32 * KIB}, 1) == 0);

    if (syscall(SYS_userfaultfd, USER_MODE_ONLY) < 0) skip("the kernel refuses userfaultfd");

    CHECK(pipe(ends) == 0 && write(ends[1], "hello", 5) == 5);
    *request = (struct io_uring_sqe){.opcode = IORING_OP_READ_FIXED, .fd = ends[0], .len = 5};
    request->addr = (uintptr_t)target;
    *(unsigned *)(submissions + layout.sq_off.tail) = 1;
    CHECK(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
    CHECK(((struct io_uring_cqe *)(completions + layout.cq_off.cqes))->res == 5);
    CHECK(strcmp(target, "hello") == 0);
}
