/* Buffers that fit RLIMIT_MEMLOCK can be registered through `syscall`.
 * Argument: the request, "plain", "tagged" or "update". */
#include <linux/io_uring.h>

#include "pinned_buffers.h"

static long request(int ring, int opcode, void *argument, unsigned count) {
    return syscall(SYS_io_uring_register, ring, opcode, argument, count);
}

int main(int argc, char **argv) {
    const char *how = argv[argc - 1];
    prepare_buffers();
    int ring = syscall(SYS_io_uring_setup, 4, &(struct io_uring_params){0});
    if (ring < 0) skip("the kernel refuses io_uring");
    if (strcmp(how, "plain") == 0) {
        CHECK(!SHOW(request(ring, IORING_REGISTER_BUFFERS, buffers, COUNT(buffers)) != 0));
    } else if (strcmp(how, "tagged") == 0) {
        struct io_uring_rsrc_register table = {.nr = COUNT(buffers), .data = (uintptr_t)buffers};
        CHECK(!SHOW(request(ring, IORING_REGISTER_BUFFERS2, &table, sizeof table) != 0));
    } else {
        struct iovec empty[COUNT(buffers)] = {{0}};
        struct io_uring_rsrc_update2 update = {.nr = COUNT(buffers), .data = (uintptr_t)buffers};
        CHECK(request(ring, IORING_REGISTER_BUFFERS, empty, COUNT(empty)) == 0);
        CHECK(!SHOW(request(ring, IORING_REGISTER_BUFFERS_UPDATE, &update, sizeof update) != COUNT(buffers)));
    }
    expect_buffers_intact();
}
