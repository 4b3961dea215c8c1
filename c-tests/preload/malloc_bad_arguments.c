/* Rounding a size up must not wrap it, and a bad alignment stays bad. */
#include "hazard.h"

int main(void) {
    volatile size_t sizes[] = {SIZE_MAX,           SIZE_MAX - 4 * KIB, SIZE_MAX - MIB,
                               SIZE_MAX - 3 * MIB, SIZE_MAX / 2,       SIZE_MAX / 4};
    volatile size_t alignments[] = {0, 1, 3, 24, 3 * MIB, SIZE_MAX / 2 + 1, SIZE_MAX};
    static void *volatile kept;
    void *block;
    warm_up();
    kept = fill(malloc(3 * MIB), 3 * MIB, 1);
    for (size_t at = 0; at < COUNT(sizes); at++) {
        size_t size = sizes[at];
        CHECK(SHOW(!malloc(size)) && SHOW(!calloc(size, 1)) && SHOW(!calloc(size, 8)));
        CHECK(SHOW(!realloc(kept, size)) && SHOW(!reallocarray(kept, size, 8)));
        CHECK(SHOW(!memalign(64, size)) && SHOW(!valloc(size)) && SHOW(!pvalloc(size)));
        CHECK(SHOW(posix_memalign(&block, 64, size) == ENOMEM));
    }
    CHECK(holds(kept, 3 * MIB, 1));
    for (size_t at = 0; at < COUNT(alignments); at++) {
        printf("%d\n", posix_memalign(&block, alignments[at], 3 * MIB));
        SHOW(!aligned_alloc(alignments[at], 3 * MIB));
        SHOW(!memalign(alignments[at], 3 * MIB));
    }
    SHOW(!malloc(0));
    SHOW(!calloc(0, 3 * MIB));
}
