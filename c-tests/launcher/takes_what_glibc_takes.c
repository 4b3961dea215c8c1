/* Programs count on glibc's alignment, and on the alignments that it accepts. */
#include "../preload/hazard.h"

static void is_aligned(void *block, size_t alignment) { CHECK(block != NULL && (uintptr_t)block % alignment == 0); }

int main(void) {
    for (size_t size = 0; size <= 200; size++) {
        for (int again = 0; again < 4; again++) {
            is_aligned(malloc(size), 16), is_aligned(calloc(size, 1), 16), is_aligned(realloc(malloc(300), size + 1), 16);
            is_aligned(memalign(0, size), 16), is_aligned(memalign(24, size), 32), is_aligned(aligned_alloc(8, size), 16);
        }
    }
    volatile size_t vast = SIZE_MAX / 2 + 2;
    CHECK(memalign(vast, 1) == NULL && errno == EINVAL);
    CHECK(calloc(vast, 2) == NULL && errno == ENOMEM);
}
