/* A daemon gives up root as it starts, which takes away its pagemap, and then uses memory densely. */
#include "shape.h"

static void shape(size_t total) {
    drop_root();
    heap_and_mapping(total);
}
