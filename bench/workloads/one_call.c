// Usage: one_call mprotect|dontneed|realloc|mmap|malloc TIMES
// Repeats one call, and touches little or no memory, so that the call's own cost shows.
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { KIB = 1 << 10, MIB = 1 << 20, WRITABLE = PROT_READ | PROT_WRITE };

static char *map(size_t bytes, int protection) {
    char *start = mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) err(1, "mmap");
    return start;
}

static void protect(long times) {
    char *part = map(64 * MIB, PROT_NONE) + 8 * MIB;
    for (long time = 0; time < times; time++) {
        if (mprotect(part, 256 * KIB, time % 2 ? PROT_NONE : WRITABLE)) err(1, "mprotect");
    }
}

static void discard(long times) {
    char *part = map(64 * MIB, WRITABLE) + 8 * MIB;
    for (long time = 0; time < times; time++) {
        *part = 1;
        if (madvise(part, 64 * KIB, MADV_DONTNEED)) err(1, "madvise");
    }
}

static void resize(long times) {
    void *block = NULL;
    for (long time = 0; time < times; time++) {
        block = realloc(block, 300000 + time % 2 * 64);
        if (!block) err(1, "realloc");
    }
    free(block);
}

static void map_and_unmap(long times) {
    for (long time = 0; time < times; time++) {
        if (munmap(map(256 * KIB, WRITABLE), 256 * KIB)) err(1, "munmap");
    }
}

static void allocate_and_free(long times) {
    for (long time = 0; time < times; time++) free(malloc(64));
}

int main(int argc, char **argv) {
    if (argc != 3) errx(2, "usage: one_call CALL TIMES");
    const char *call = argv[1];
    long times = atol(argv[2]);
    if (!strcmp(call, "mprotect")) protect(times);
    else if (!strcmp(call, "dontneed")) discard(times);
    else if (!strcmp(call, "realloc")) resize(times);
    else if (!strcmp(call, "mmap")) map_and_unmap(times);
    else if (!strcmp(call, "malloc")) allocate_and_free(times);
    else errx(2, "there is no loop of %s", call);
}
