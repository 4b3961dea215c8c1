/* Small: a process that hardly allocates. */
#include "shape.h"

static void shape(size_t total) {
    (void)total;
    small_mallocs(200 * KIB);
    fill(map(64 * KIB), 64 * KIB);
}
