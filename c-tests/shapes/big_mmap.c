/* Dense: one mapping of an odd size. */
#include "shape.h"

static void shape(size_t total) {
    fill(map(total + 12 * KIB), total + 12 * KIB);
}
