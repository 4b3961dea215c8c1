/* Thousands of small mappings get a hole each. The instructions of a few more are counted. */
#include "../preload/wrappers/counting.h"
#include "shape.h"

static void puncture(size_t count) {
    size_t page = getpagesize();
    while (count-- > 0) REQUIRE(!munmap(map(3 * page) + page, page));
}

static void shape(size_t total) {
    small_mallocs(12 * MIB);
    puncture(total / MIB);
    toggle_counting();
    puncture(128);
    stop_stepping();
    toggle_counting();
}
