/* A direct read arrives, although a page beside its buffer is protected while it is in flight. The argument says how
 * the read is made. SLOW_DISK names a disk of zeroes that takes long enough to make the race certain. */
#include <aio.h>
#include <linux/aio_abi.h>

#include "pool.h"

#define SIZE (8 * MIB)
#define LENGTH (256 * KIB)

static char *buffer;
static int file;

static void open_zeroes(void) {
    const char *disk = getenv("SLOW_DISK");
    if (disk != NULL) {
        CHECK((file = open(disk, O_RDONLY | O_DIRECT)) >= 0);
        return;
    }
    file = open(".", O_TMPFILE | O_RDWR | O_DIRECT, 0600);
    if (file < 0) skip("direct I/O is not available");
    CHECK(write(file, map(LENGTH), LENGTH) == LENGTH);
}

static int protect_neighbour(void) {
    if (getenv("SLOW_DISK") != NULL) usleep(50 * 1000);
    return mprotect(buffer + LENGTH, PAGE, PROT_READ);
}

static void *read_all(void *nothing) {
    CHECK(pread(file, buffer, LENGTH, 0) == LENGTH);
    return nothing;
}

static void read_on_thread(void) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, read_all, NULL) == 0);
    CHECK(protect_neighbour() == 0 && pthread_join(thread, NULL) == 0);
}

static void read_by_libc(void) {
    struct aiocb request = {.aio_fildes = file, .aio_buf = buffer, .aio_nbytes = LENGTH};
    const struct aiocb *requests[] = {&request};
    CHECK(aio_read(&request) == 0 && protect_neighbour() == 0);
    CHECK(aio_suspend(requests, 1, NULL) == 0 && aio_return(&request) == LENGTH);
}

static void read_by_kernel(bool is_seen) {
    aio_context_t context = 0;
    struct iocb request = {.aio_fildes = file, .aio_buf = (uintptr_t)buffer, .aio_nbytes = LENGTH}, *requests = &request;
    struct io_event event;
    if ((is_seen ? syscall(SYS_io_setup, 1, &context) : raw_call(SYS_io_setup, 1, (long)&context, 0, 0, 0, 0)) != 0)
        skip("asynchronous I/O is not available");
    CHECK(raw_call(SYS_io_submit, context, 1, (long)&requests, 0, 0, 0) == 1);
    /* A page that had no warning stays in the pool, where the kernel refuses the call. */
    CHECK(protect_neighbour() == 0 || (!is_seen && errno == EINVAL && page_size_at(buffer) > PAGE));
    CHECK(raw_call(SYS_io_getevents, context, 1, 1, (long)&event, 0, 0) == 1 && event.res == LENGTH);
    CHECK(page_size_at(map(SIZE) + SIZE / 2) == PAGE);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    open_zeroes();
    buffer = pooled(fill(map(SIZE), SIZE, 1), SIZE) + SIZE / 2;
    if (strcmp(argv[1], "thread") == 0) read_on_thread();
    else if (strcmp(argv[1], "aio_read") == 0) read_by_libc();
    else read_by_kernel(strcmp(argv[1], "io_submit") == 0);
    CHECK(holds(buffer, LENGTH, 0) && holds(buffer + LENGTH, MIB, 1));
}
