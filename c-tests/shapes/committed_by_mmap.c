/* Dense: a reservation, committed by MAP_FIXED, uncommitted and committed again, as the JVM does. */
#include "shape.h"

static void shape(size_t total) {
    char *heap = map_with(NULL, 2 * total, PROT_NONE, MAP_PRIVATE | MAP_NORESERVE);
    for (int round = 0; round < 2; round++) {
        map_with(heap, total, PROT_NONE, MAP_PRIVATE | MAP_NORESERVE | MAP_FIXED);
        for (size_t used = 0, step = 512 * KIB; used < total; used += step)
            fill(map_with(heap + used, step, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED), step);
    }
}
