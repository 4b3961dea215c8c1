/* Registering memory with a userfaultfd loses no write that another thread makes meanwhile to a page of zeroes. */
#include <linux/userfaultfd.h>
#include <stdatomic.h>
#include <sys/ioctl.h>

#include "hazard.h"

#define USER_MODE_ONLY 1
#define SIZE (4 * MIB)
#define ROUNDS 40

static atomic_bool is_done;
static atomic_int passes;

/* The naps let the two threads interleave on one core too. A fault on a missing page ends with the registration. */
static void *write_and_clear(void *memory) {
    for (; !is_done; passes++) {
        fill(memory, SIZE, 1);
        usleep(30);
        CHECK(holds(memory, SIZE, 1));
        fill(memory, SIZE, 0);
        usleep(30);
    }
    return NULL;
}

int main(void) {
    wake();
    grow(16 * MIB);
    char *memory = fill(map(SIZE), SIZE, 1);
    int faults = syscall(SYS_userfaultfd, USER_MODE_ONLY);
    if (faults < 0) skip("the kernel refuses userfaultfd");
    CHECK(ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) == 0);
    pthread_t writer;
    CHECK(pthread_create(&writer, NULL, write_and_clear, memory) == 0);
    for (int round = 0; round < ROUNDS; round++) {
        for (int seen = passes; passes == seen;) usleep(10);
        struct uffdio_register request = {{(uintptr_t)memory, SIZE}, UFFDIO_REGISTER_MODE_MISSING, 0};
        CHECK(ioctl(faults, UFFDIO_REGISTER, &request) == 0 && ioctl(faults, UFFDIO_UNREGISTER, &request.range) == 0);
    }
    is_done = true;
    CHECK(pthread_join(writer, NULL) == 0);
}
