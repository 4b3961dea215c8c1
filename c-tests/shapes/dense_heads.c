/* Sparse: regions with a dense head and a sparse tail. Half of the heads are zeroes. */
#include "shape.h"

static void shape(size_t total) {
    for (int i = 0; i < 16; i++) {
        char *memory = i % 2 ? map(total / 4) : malloc(total / 4);
        touch_each_block(memory, total / 4);
        memset(memory, i / 8, 8 * MIB);
        usleep(3000);
    }
}
