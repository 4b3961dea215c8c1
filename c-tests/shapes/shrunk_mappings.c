/* Giving back: each filled mapping is cut down to its first pages. */
#include "held.h"

static void shape(size_t total) {
    size_t count = total / (2 * BLOCK), kept = 16 * KIB;
    char **starts = calloc(count, sizeof *starts);
    for (size_t i = 0; i < count; i++) starts[i] = fill(map(2 * BLOCK), 2 * BLOCK);
    printf("huge_before %zu\n", smaps("AnonHugePages:"));
    for (size_t i = 0; i < count; i++) REQUIRE(mremap(starts[i], 2 * BLOCK, kept, 0) == starts[i]);
    sleep(1);
    print_held(starts[count - 1], starts[0] + kept);
}
