/* Dense: an array in .data, which is mapped from a file and so stays on small pages. The heap grows too. */
#include "shape.h"

static char array[32 * MIB] = {1};

static void shape(size_t total) {
    REQUIRE(array[0] == 1 && array[sizeof array / 2] == 0);
    fill(array, sizeof array);
    small_mallocs(total);
    for (size_t offset = 0; offset < sizeof array; offset += 1000) REQUIRE(array[offset] == 0x5a);
}
