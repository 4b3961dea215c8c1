/* Sparse: thousands of stacks with only their tops used, after dense mappings have earned trust. */
#include "shape.h"

static void shape(size_t total) {
    for (int i = 0; i < 128; i++) fill(map(256 * KIB), 256 * KIB);
    for (size_t used = 0; used < 2 * total; used += 256 * KIB) {
        char *stack = map(256 * KIB);
        if (used < total) REQUIRE(!mprotect(stack, 4 * KIB, PROT_NONE));
        fill(stack + 248 * KIB, 8 * KIB);
    }
}
