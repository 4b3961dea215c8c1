/* Dense: many small mappings of odd sizes. */
#include "shape.h"

static void shape(size_t total) { small_mmaps(total); }
