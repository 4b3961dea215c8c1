/* A vast mapping is refused huge pages before it is touched. Only that call is counted. */
#include "untouched.h"

static void shape(size_t total) {
    small_mallocs(12 * MIB);
    char *memory = reserve(total);
    toggle_counting();
    int result = madvise(memory, total, MADV_NOHUGEPAGE);
    stop_stepping();
    toggle_counting();
    if (result != 0) skip("the kernel has no THP");
}
