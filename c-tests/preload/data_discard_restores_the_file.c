/* MADV_DONTNEED on .data brings back the file's contents, not zeroes. */
#include "large_data.h"

int main(void) {
    memset(data(), 1, DATA_SIZE);
    grow(128 * MIB);
    CHECK(madvise(data(), DATA_SIZE, MADV_DONTNEED) == 0);
    CHECK(holds(array + MARKED, 1, 5) && holds(array + MARKED + 1, MIB, 0));
}
