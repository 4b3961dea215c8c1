/* A block of a few MiB is reused in a loop. glibc must still learn to keep it on the heap. */
#include "shape.h"

static void shape(size_t total) {
    small_mallocs(16 * MIB);
    for (size_t used = 0; used < 4 * total; used += 3 * MIB) free(fill(malloc(3 * MIB), 3 * MIB));
    void *block = malloc(3 * MIB);
    printf("mapped_blocks %zu\n", mallinfo2().hblks);
    free(block);
}
