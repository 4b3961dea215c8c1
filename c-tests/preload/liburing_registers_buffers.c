/* Buffers that fit RLIMIT_MEMLOCK can be registered through liburing, which makes its own system calls.
 * Argument: the function, "plain", "tagged", "update" or "generic". */
#include <liburing.h>

#include "pinned_buffers.h"

int main(int argc, char **argv) {
    const char *how = argv[argc - 1];
    struct io_uring ring;
    __u64 tags[COUNT(buffers)] = {0};
    prepare_buffers();
    if (io_uring_queue_init(4, &ring, 0) != 0) skip("the kernel refuses io_uring");
    if (strcmp(how, "plain") == 0) {
        CHECK(io_uring_register_buffers(&ring, buffers, COUNT(buffers)) == 0);
    } else if (strcmp(how, "tagged") == 0) {
        CHECK(io_uring_register_buffers_tags(&ring, buffers, tags, COUNT(buffers)) == 0);
    } else if (strcmp(how, "update") == 0) {
        CHECK(io_uring_register_buffers_sparse(&ring, COUNT(buffers)) == 0);
        CHECK(io_uring_register_buffers_update_tag(&ring, 0, buffers, tags, COUNT(buffers)) == COUNT(buffers));
    } else {
        CHECK(io_uring_register(ring.ring_fd, IORING_REGISTER_BUFFERS, buffers, COUNT(buffers)) == 0);
    }
    expect_buffers_intact();
}
