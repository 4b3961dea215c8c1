/* A page that the program has filled with zeroes is not missing to a userfaultfd, however long it has looked unused.
 * Argument: "private", or "shared" for memory that another process has. */
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>

#include "hazard.h"

#define SIZE (64 * MIB)

int main(int argc, char **argv) {
    int sharing = strcmp(argv[argc - 1], "shared") == 0 ? MAP_SHARED : MAP_PRIVATE;
    wake();
    char *memory = fill(map_with(NULL, SIZE, READ_WRITE, sharing | MAP_ANONYMOUS), SIZE, 1);
    usleep(300 * 1000);
    for (size_t at = 0; at < SIZE; at += MIB) fill(memory + at, MIB / 4, 0);
    /* These look unused from the start, so they are split. */
    char *zeroes = fill(map(SIZE), SIZE / 4 * 3, 0), *source = fill(map(PAGE), PAGE, 7);
    usleep(700 * 1000);

    int faults = syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
    if (faults < 0) skip("the kernel refuses userfaultfd");
    CHECK(ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) == 0);
    for (char **start = (char *[]){memory, zeroes, NULL}; *start != NULL; start++) {
        struct uffdio_register request = {{(uintptr_t)*start, SIZE}, UFFDIO_REGISTER_MODE_MISSING, 0};
        CHECK(ioctl(faults, UFFDIO_REGISTER, &request) == 0);
        for (size_t at = 0; at < SIZE / 4 * 3; at += PAGE) {
            struct uffdio_copy copy = {(uintptr_t)*start + at, (uintptr_t)source, PAGE, 0, 0};
            CHECK(ioctl(faults, UFFDIO_COPY, &copy) != 0 && errno == EEXIST);
        }
    }
}
