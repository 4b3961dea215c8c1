/* Dense: large mappings that are not whole blocks. The first few must be aligned. */
#include "shape.h"

static void shape(size_t total) {
    for (size_t used = 0, size = BLOCK + 200 * KIB; used < total; used += size)
        if ((uintptr_t)fill(map(size), size) % BLOCK && used < 8 * size) puts("misaligned 1");
}
