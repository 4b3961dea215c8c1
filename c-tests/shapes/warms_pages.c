/* Uses huge pages without the shim's help, and frees them. A VM's host has not yet taken those back, so they are
 * cheap for the next process. */
#include "shape.h"

static void shape(size_t total) {
    char *memory = map(total);
    madvise(memory, total, MADV_HUGEPAGE);
    touch_each_block(memory, total);
}
