/* A heap with a free chunk in its middle is trimmed again and again. The calls are counted. */
#include "../preload/wrappers/counting.h"
#include "shape.h"

static void shape(size_t total) {
    char *hole = fill(malloc(64 * KIB), 64 * KIB);
    small_mallocs(total);
    free(hole);
    toggle_counting();
    for (int i = 0; i < 1000; i++) REQUIRE(malloc_trim(0));
    toggle_counting();
}
