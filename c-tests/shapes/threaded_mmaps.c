/* Dense: four threads make small mappings of odd sizes at once. */
#include "shape.h"

static void shape(size_t total) { in_four_threads(small_mmaps, total); }
