/* Dense: the main heap grows by small chunks. */
#include "shape.h"

static void shape(size_t total) {
    small_mallocs(total);
}
