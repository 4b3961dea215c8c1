/* A large heap with a small hole in every block is trimmed. The calls are counted. */
#include "../preload/wrappers/counting.h"
#include "shape.h"

static void shape(size_t total) {
    size_t count = total / (32 * KIB);
    char **blocks = calloc(count, sizeof *blocks);
    for (size_t i = 0; i < count; i++) blocks[i] = fill(malloc(32 * KIB), 32 * KIB);
    for (size_t i = 0; i < count; i += 64) free(blocks[i]);
    printf("huge_before %zu\n", smaps("AnonHugePages:"));
    toggle_counting();
    REQUIRE(malloc_trim(0));
    toggle_counting();
}
