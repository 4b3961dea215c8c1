/* Calls that succeed leave errno alone. With the argument "no-descriptors", the shim cannot open any file. */
#include "hazard.h"

int main(int argc, char **argv) {
    if (argc > 1 && strcmp(argv[1], "no-descriptors") == 0)
        CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
    errno = EDOM;
    char *untouched = warm_up();
    CHECK(errno == EDOM);
    EACH_SIZE(size) {
        void *block;
        CHECK(fill(block = malloc(size), size, 1) && errno == EDOM);
        CHECK(fill(block = realloc(block, 2 * size), 2 * size, 1) && errno == EDOM);
        CHECK((free(block), errno == EDOM));
        CHECK(posix_memalign(&block, 2 * MIB, size) == 0 && errno == EDOM);
        CHECK(fill(block = map(size), size, 1) && errno == EDOM);
        CHECK(fill(block = mremap(block, size, 2 * size, MREMAP_MAYMOVE), 2 * size, 1) && errno == EDOM);
        CHECK(madvise(block, PAGE, MADV_DONTNEED) == 0 && errno == EDOM);
        CHECK(mprotect(block, size, PROT_NONE) == 0 && mprotect(block, size, READ_WRITE) == 0 && errno == EDOM);
        CHECK(munmap(block, 2 * size) == 0 && errno == EDOM);
    }
    /* A watcher without its own TLS would write to this thread's errno. */
    fill(untouched, PROBATION / 2, 1);
    CHECK(usleep(150000) == 0 && errno == EDOM);
}
