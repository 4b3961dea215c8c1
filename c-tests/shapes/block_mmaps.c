/* Dense: mappings of one block with small ones between them, as gcc's collector makes. */
#include "shape.h"

static void shape(size_t total) {
    for (size_t used = 0; used < total; used += BLOCK) {
        fill(map(BLOCK), BLOCK);
        fill(map(16 * KIB), 16 * KIB);
    }
}
