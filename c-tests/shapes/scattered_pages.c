/* Dense: pages of 256 KiB that are reserved at random addresses, aligned by trimming and then committed, as in V8. */
#include "shape.h"

static void shape(size_t total) {
    const size_t size = 256 * KIB, spare = size - getpagesize();
    for (size_t used = 0; used < total; used += size) {
        void *hint = (void *)((size_t)random() % (1 << 27) * size);
        char *memory = map_with(hint, size + spare, PROT_NONE, MAP_PRIVATE | MAP_NORESERVE);
        size_t head = -(uintptr_t)memory % size;
        REQUIRE(head == 0 || !munmap(memory, head));
        REQUIRE(head == spare || !munmap(memory + head + size, spare - head));
        REQUIRE(!mprotect(memory + head, size, PROT_READ | PROT_WRITE));
        fill(memory + head, size);
    }
}
