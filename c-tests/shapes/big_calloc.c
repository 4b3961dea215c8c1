/* Dense: one calloc, after which the allocator is never called again. */
#include "shape.h"

static void shape(size_t total) {
    fill(calloc(total, 1), total);
}
