/* Dense: a reservation, committed 512 KiB at a time. */
#include "shape.h"

static void shape(size_t total) {
    char *heap = map_with(NULL, 2 * total, PROT_NONE, MAP_PRIVATE | MAP_NORESERVE);
    for (size_t used = 0, step = 512 * KIB; used < total; used += step) {
        REQUIRE(!mprotect(heap + used, step, PROT_READ | PROT_WRITE));
        fill(heap + used, step);
    }
}
