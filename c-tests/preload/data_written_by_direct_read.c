/* A direct read that is in flight lands in .data, although the program has no other thread. */
#include <linux/aio_abi.h>

#include "large_data.h"

static int file;
static aio_context_t context;

static void start_reading(void) {
    struct iocb request = {.aio_fildes = file, .aio_buf = (uintptr_t)data(), .aio_nbytes = DATA_SIZE};
    fill(data(), DATA_SIZE, 1);
    CHECK(syscall(SYS_io_submit, context, 1, &(struct iocb *){&request}) == 1);
}

static void start(void) {
    file = open(".", O_TMPFILE | O_RDWR | O_DIRECT, 0600);
    if (file < 0 || syscall(SYS_io_setup, 1, &context) != 0) skip("asynchronous direct I/O is not available");
    CHECK(write(file, fill(data(), DATA_SIZE, 9), DATA_SIZE) == DATA_SIZE);
    start_reading();
}
BEFORE_CONSTRUCTORS(start);

int main(void) {
    for (int round = 0; round < 8; round++) {
        struct io_event event;
        if (round > 0) start_reading();
        grow(8 * MIB);
        CHECK(syscall(SYS_io_getevents, context, 1, 1, &event, NULL) == 1 && event.res == DATA_SIZE);
        CHECK(holds(data(), DATA_SIZE, 9));
    }
}
