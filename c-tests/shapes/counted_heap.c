/* The main heap grows densely by small chunks. The calls are counted. */
#include "../preload/wrappers/counting.h"
#include "shape.h"

static void shape(size_t total) {
    toggle_counting();
    small_mallocs(total);
    toggle_counting();
}
