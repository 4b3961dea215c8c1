/* Dense: one block grows by an eighth at a time. */
#include "shape.h"

static void shape(size_t total) {
    char *memory = NULL;
    for (size_t size = 0, more = 64 * KIB; size < total; size += more, more = 64 * KIB + size / 8) {
        REQUIRE(memory = realloc(memory, size + more));
        fill(memory + size, more);
    }
}
