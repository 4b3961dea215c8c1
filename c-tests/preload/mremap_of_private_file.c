/* A private mapping of a file follows the file wherever it has not been written, even after it has grown. */
#include "hazard.h"

#define SIZE (8 * MIB)

int main(void) {
    wake();
    grow(16 * MIB);
    int file = memfd_create("file", 0);
    CHECK(file >= 0 && ftruncate(file, SIZE) == 0);
    /* Once written, the first page looks like anonymous memory. */
    char *start = fill(mmap(NULL, PAGE, READ_WRITE, MAP_PRIVATE, file, 0), PAGE, 1);
    start = mremap(start, PAGE, SIZE, MREMAP_MAYMOVE);
    CHECK(start != MAP_FAILED && holds(start, PAGE, 1));
    for (size_t at = PAGE; at < SIZE; at += PAGE) CHECK(pwrite(file, "x", 1, at) == 1 && holds(start + at, 1, 'x'));
}
