/* Sparse: a byte in each block of a mapping, a calloc, a malloc, .bss, a commit and shared memory. */
#include "shape.h"

static char array[300 * MIB];

static void shape(size_t total) {
    small_mallocs(16 * MIB);
    touch_each_block(map(total), total);
    touch_each_block(calloc(total, 1), total);
    touch_each_block(malloc(total), total);
    touch_each_block(array, sizeof array);
    touch_each_block(map_with(NULL, total, PROT_READ | PROT_WRITE, MAP_SHARED), total);
    char *heap = map_with(NULL, total, PROT_NONE, MAP_PRIVATE);
    for (size_t used = 0, step = 512 * KIB; used < total; used += step) {
        REQUIRE(!mprotect(heap + used, step, PROT_READ | PROT_WRITE));
        heap[used] = 1;
    }
}
