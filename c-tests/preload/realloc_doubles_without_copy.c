/* A copy would hold both blocks at once, so it shows in the peak of resident memory. */
#include "hazard.h"

#define SIZE (512 * MIB)

/* glibc's mapping lands in a hole in one of the program's, and grows from there. */
static void from_a_hole(void) {
    char *around = map(64 * MIB), *block = NULL;
    CHECK(munmap(around + 8 * MIB, 14 * MIB) == 0);
    for (int tries = 0; tries < 100 && !(around < block && block < around + 64 * MIB); tries++) block = malloc(MIB);
    size_t before = status_bytes("VmRSS:"), size = MIB;
    for (; size < SIZE / 4; size += 4 * MIB) {
        CHECK((block = realloc(block, size + 4 * MIB)) != NULL);
        fill(block + size, 4 * MIB, 1);
    }
    CHECK(status_bytes("VmHWM:") < before + size + size / 2);
    free(block);
}

int main(void) {
    wake();
    from_a_hole();
    char *block = fill(malloc(SIZE), SIZE, 1);
    /* A pool's pages count as resident only once they have left it. */
    size_t before = status_bytes("VmHWM:") + pooled_bytes();
    block = realloc(block, 2 * SIZE);
    CHECK(block != NULL && holds(block, SIZE, 1));
    CHECK(status_bytes("VmHWM:") < before + SIZE / 8);
}
