/* A server that has dropped root leaves one page of each block untouched. */
#include "shape.h"

static void shape(size_t total) {
    drop_root();
    char *memory = map(total + 2 * BLOCK);
    memory += -(uintptr_t)memory % BLOCK;
    /* Downwards, and every other block first, so that there is no front to make memory ahead of. */
    for (size_t first = 0; first <= BLOCK; first += BLOCK)
        for (size_t offset = first; offset <= total; offset += 2 * BLOCK) fill(memory + total - offset, BLOCK - getpagesize());
    usleep(500000);
}
