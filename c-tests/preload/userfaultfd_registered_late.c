/* Memory that was mapped long before the program had a userfaultfd, and never touched, is still missing.
 * Argument: the descriptor's origin. "syscall"; "device" for /dev/userfaultfd; "received" if another process opened
 * the device; "helper" if another process also registers the memory and fills it. */
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "hazard.h"

#define DEVICE "/dev/userfaultfd"
#define NEW_FROM_DEVICE _IO(0xAA, 0)
#define USER_MODE_ONLY 1

static struct range {
    char *start;
    size_t size;
} ranges[COUNT(SIZES) + 2];

static int receive_device(void) {
    int ends[2], device = -1;
    char byte = 0, control[CMSG_SPACE(sizeof device)] __attribute__((aligned(8))) = "";
    struct iovec data = {&byte, 1};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = control};
    struct cmsghdr *header = (struct cmsghdr *)control;
    message.msg_controllen = sizeof control;
    if (access(DEVICE, R_OK | W_OK) != 0) return -1;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    pid_t child = fork();
    if (child == 0) {
        header->cmsg_len = CMSG_LEN(sizeof device), header->cmsg_level = SOL_SOCKET, header->cmsg_type = SCM_RIGHTS;
        device = open(DEVICE, O_RDWR);
        memcpy(CMSG_DATA(header), &device, sizeof device);
        _exit(sendmsg(ends[1], &message, 0) != 1);
    }
    expect_success(child);
    CHECK(recvmsg(ends[0], &message, 0) == 1);
    memcpy(&device, CMSG_DATA(header), sizeof device);
    return device;
}

/* A call of its own, since one whose mappings have been filled may get memory that shares a block with them. */
__attribute__((noinline)) static char *map_untouched(size_t size) {
    char *start = mmap(NULL, size, READ_WRITE, ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

static void map_ranges(void) {
    struct range *next = ranges;
    wake();
    grow(16 * MIB);
    EACH_SIZE(size) {
        for (int dense = 0; dense < 4; dense++) fill(map(size), size, 1);
        *next++ = (struct range){map_untouched(size), size};
    }
    *next++ = (struct range){aligned_alloc(PAGE, 4 * MIB), 4 * MIB - PAGE};
    /* The part of a mapping that lies just ahead of a dense fill. */
    char *large = map(32 * MIB), *middle = (char *)((uintptr_t)(large + 16 * MIB) & -(2 * MIB));
    fill(large, middle - large, 1);
    *next = (struct range){middle, 8 * MIB};
    usleep(30 * 1000);
}

/* A copy fails with EEXIST where a page is present already, and the program then reads zeroes. */
static void supply_pages(int faults) {
    char *source = fill(map(PAGE), PAGE, 7);
    for (struct range *range = ranges; range < ranges + COUNT(ranges); range++) {
        struct uffdio_register request = {{(uintptr_t)range->start, range->size}, UFFDIO_REGISTER_MODE_MISSING, 0};
        CHECK(ioctl(faults, UFFDIO_REGISTER, &request) == 0);
        size_t present = 0;
        for (size_t at = 0; at < range->size; at += PAGE) {
            struct uffdio_copy copy = {(uintptr_t)range->start + at, (uintptr_t)source, PAGE, 0, 0};
            present += ioctl(faults, UFFDIO_COPY, &copy) != 0;
        }
        dprintf(1, "%zu KiB: %zu pages were present\n", range->size / KIB, present);
    }
}

int main(int argc, char **argv) {
    const char *origin = argv[argc - 1];
    need_small_pages_by_default();
    int device = strcmp(origin, "received") == 0 ? receive_device() : -1;
    map_ranges();
    if (strcmp(origin, "device") == 0) device = open(DEVICE, O_RDWR);
    bool by_device = strcmp(origin, "device") == 0 || strcmp(origin, "received") == 0;
    int faults = by_device ? ioctl(device, NEW_FROM_DEVICE, USER_MODE_ONLY) : syscall(SYS_userfaultfd, USER_MODE_ONLY);
    if (faults < 0) skip(by_device ? DEVICE " cannot be used" : "the kernel refuses userfaultfd");
    CHECK(ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) == 0);
    if (strcmp(origin, "helper") == 0) {
        pid_t child = fork();
        if (child == 0) supply_pages(faults), _exit(0);
        expect_success(child);
    } else {
        supply_pages(faults);
    }
    for (size_t at = 0; at < COUNT(ranges); at++) CHECK(holds(ranges[at].start, ranges[at].size, 7));
}
