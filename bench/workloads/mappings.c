// Usage: mappings COUNT TIMES
// Makes so many small mappings, replaces some from all over the range, and unmaps them all.
#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>

// The kernel merges neighbours, and by default allows 65,530 pieces. Each hole makes one more.
enum { BYTES = 64 << 10, MOST_HOLES = 50000 };

static void *map(void) {
    void *start = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) err(1, "mmap");
    return start;
}

static void unmap(void *start) {
    if (munmap(start, BYTES)) err(1, "munmap");
}

int main(int argc, char **argv) {
    if (argc != 3) errx(2, "usage: mappings COUNT TIMES");
    long count = atol(argv[1]), stride = 2 + count / MOST_HOLES;
    void **starts = calloc(count, sizeof *starts);
    if (!starts) err(1, "calloc");
    for (long times = atol(argv[2]); times > 0; times--) {
        for (long index = 0; index < count; index++) starts[index] = map();
        for (long index = 0; index < count; index += stride) unmap(starts[index]);
        for (long index = 0; index < count; index += stride) starts[index] = map();
        for (long index = 0; index < count; index++) unmap(starts[index]);
    }
}
