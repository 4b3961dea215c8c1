/* Untouched memory is read, in steps of a block and then page by page. */
#include "shape.h"

static void shape(size_t total) {
    volatile char *memory = map(16 * total);
    for (size_t offset = 0; offset < 16 * total; offset += BLOCK) REQUIRE(!memory[offset]);
    for (size_t offset = 0; offset < total; offset += 4 * KIB) REQUIRE(!memory[offset]);
}
