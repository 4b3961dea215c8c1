/* Dense: one mapping that the kernel is asked to fill. */
#include "shape.h"

static void shape(size_t total) {
    map_with(NULL, total, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_POPULATE);
}
