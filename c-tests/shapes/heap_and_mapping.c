/* The heap and one large mapping, both used densely. */
#include "shape.h"

static void shape(size_t total) {
    heap_and_mapping(total);
}
