/* Every small mapping can grow, even one that lies across two of the shim's slabs. */
#include "hazard.h"

#define SIZE (704 * KIB)

int main(void) {
    char *mappings[32];
    wake();
    for (size_t at = 0; at < COUNT(mappings); at++) mappings[at] = fill(map(SIZE), SIZE, 1);
    for (size_t at = 0; at < COUNT(mappings); at++) {
        char *grown = mremap(mappings[at], SIZE, SIZE + PAGE, MREMAP_MAYMOVE);
        CHECK(grown != MAP_FAILED && holds(grown, SIZE, 1));
    }
}
