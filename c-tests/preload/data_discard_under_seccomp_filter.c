/* MADV_DONTNEED on .data still brings back the file's contents once the program has installed a mild filter. */
#include "filter.h"
#include "large_data.h"

int main(void) {
    memset(data(), 1, DATA_SIZE);
    wake();
    forbid_only(SYS_reboot);
    CHECK(madvise(data(), DATA_SIZE, MADV_DONTNEED) == 0);
    CHECK(holds(array + MARKED, 1, 5) && holds(array + MARKED + 1, MIB, 0));
}
