/* Dense: four thread arenas grow by small chunks. */
#include "shape.h"

static void shape(size_t total) { in_four_threads(small_mallocs, total); }
