/* The program asks for all its memory to be spread over the nodes, once the shim is at work. */
#include "interleave.h"
#include "shape.h"

static void shape(size_t total) {
    for (int i = 0; i < 8; i++) REQUIRE(!munmap(fill(map(4 * MIB), 4 * MIB), 4 * MIB));
    REQUIRE(!interleave_process());
    heap_and_mapping(total);
}
