/* Each close of a copy of a descriptor flushes its file, and on some FUSE file systems the first flush ends the upload.
 * A child serves one file and counts. Argument: "threads" or "alone". */
#include <linux/fuse.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "hazard.h"

enum { FILE_NODE = 2 };

static void reply(int device, const struct fuse_in_header *request, int error, void *body, size_t size) {
    struct fuse_out_header header = {sizeof header + size, -error, request->unique};
    CHECK(writev(device, (struct iovec[]){{&header, sizeof header}, {body, size}}, 2) > 0 || errno == ENOENT);
}

static struct fuse_attr attributes(uint64_t node) {
    return (struct fuse_attr){.ino = node, .mode = (node == FILE_NODE ? S_IFREG : S_IFDIR) | 0777, .nlink = 1};
}

static void serve(int device, volatile int *flushes) {
    static uint64_t buffer[MIB / 8];
    struct fuse_in_header *in = (void *)buffer;
    while (read(device, buffer, sizeof buffer) > 0) {
        struct fuse_init_out hello = {.major = FUSE_KERNEL_VERSION, .minor = FUSE_KERNEL_MINOR_VERSION, .max_write = 4096};
        struct fuse_entry_out entry = {.nodeid = FILE_NODE, .attr = attributes(FILE_NODE)};
        struct fuse_attr_out status = {.attr = attributes(in->nodeid)};
        struct fuse_open_out opened = {.open_flags = FOPEN_DIRECT_IO};
        struct fuse_write_out written = {.size = ((struct fuse_write_in *)(in + 1))->size};
        switch (in->opcode) {
        case FUSE_INIT: reply(device, in, 0, &hello, sizeof hello); break;
        case FUSE_LOOKUP: reply(device, in, 0, &entry, sizeof entry); break;
        case FUSE_GETATTR: reply(device, in, 0, &status, sizeof status); break;
        case FUSE_OPEN: reply(device, in, 0, &opened, sizeof opened); break;
        case FUSE_WRITE: reply(device, in, 0, &written, sizeof written); break;
        case FUSE_FLUSH: ++*flushes, reply(device, in, 0, NULL, 0); break;
        case FUSE_FORGET: break;
        default: reply(device, in, ENOSYS, NULL, 0);
        }
    }
    _exit(0);
}

static void *write_and_grow(void *file) {
    for (int round = 0; round < 8; round++) {
        CHECK(write(*(int *)file, "line\n", 5) == 5);
        grow(8 * MIB);
        CHECK(munmap(fill(map(32 * MIB), 16 * MIB, 1), 32 * MIB) == 0);
    }
    return NULL;
}

int main(int argc, char **argv) {
    char options[80];
    if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0) skip("mounting needs root");
    int device = open("/dev/fuse", O_RDWR);
    snprintf(options, sizeof options, "fd=%d,rootmode=40000,user_id=0,group_id=0", device);
    if (device < 0 || mkdir("mount", 0700) != 0 || mount("mock", "mount", "fuse", 0, options) != 0) skip("FUSE cannot be used");
    volatile int *flushes = (int *)map_with(NULL, PAGE, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS);
    /* A grandchild, since a process with one thread and a forked child has no watcher. */
    pid_t child = fork();
    if (child == 0 && fork() == 0) serve(device, flushes);
    if (child == 0) _exit(0);
    expect_success(child);

    int file = open("mount/upload", O_WRONLY);
    pthread_t thread;
    CHECK(file >= 0);
    warm_up();
    if (strcmp(argv[argc - 1], "alone") == 0) write_and_grow(&file);
    else CHECK(pthread_create(&thread, NULL, write_and_grow, &file) == 0 && pthread_join(thread, NULL) == 0);
    CHECK(*flushes == 0 && close(file) == 0 && *flushes == 1);
    CHECK(umount2("mount", MNT_FORCE | MNT_DETACH) == 0);
}
