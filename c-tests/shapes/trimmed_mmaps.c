/* Dense: chunks that the program aligns by itself, as PHP does. It maps more than it needs and trims both ends. */
#include "shape.h"

static void shape(size_t total) {
    size_t spare = BLOCK - getpagesize();
    for (size_t used = 0; used < total; used += BLOCK) {
        char *memory = map(BLOCK + spare);
        size_t head = -(uintptr_t)memory % BLOCK;
        REQUIRE(head == 0 || !munmap(memory, head));
        REQUIRE(head == spare || !munmap(memory + head + BLOCK, spare - head));
        fill(memory + head, BLOCK);
    }
}
