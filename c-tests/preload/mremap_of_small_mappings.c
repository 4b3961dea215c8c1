/* A small mapping can grow wherever it lies in a slab, also in a child, where slabs do not merge with older ones. */
#include "hazard.h"

static void map_and_grow(void) {
    enum { PIECES = 200 };
    char *pieces[PIECES];
    size_t size = 320 * KIB;
    for (int at = 0; at < PIECES; at++) pieces[at] = fill(map(size), size, 1);
    for (int at = 0; at < PIECES; at++) {
        char *grown = mremap(pieces[at], size, 2 * size, MREMAP_MAYMOVE);
        CHECK(grown != MAP_FAILED && holds(grown, size, 1));
    }
}

int main(void) {
    warm_up();
    map_and_grow();
    pid_t child = fork();
    map_and_grow();
    if (child == 0) _exit(0);
    expect_success(child);
}
