/* The program asks for each mapping to be spread over the nodes, before it touches it. */
#include "interleave.h"
#include "shape.h"

static void shape(size_t total) {
    for (int i = 0; i < 8; i++) REQUIRE(!munmap(fill(map(4 * MIB), 4 * MIB), 4 * MIB));
    for (size_t used = 0, size = 4 * MIB; used < total; used += size, size *= 2) {
        char *memory = map(size);
        REQUIRE(!interleave_range(memory, size));
        fill(memory, size);
    }
    /* This one is a reservation within another mapping at the time. */
    char *outer = map(64 * MIB), *inner = map_with(outer + 16 * MIB, 16 * MIB, PROT_NONE, MAP_PRIVATE | MAP_FIXED);
    REQUIRE(!interleave_range(outer, 16 * MIB) && !interleave_range(inner + 16 * MIB, 32 * MIB));
    REQUIRE(!interleave_range(inner, 16 * MIB) && !mprotect(inner, 16 * MIB, PROT_READ | PROT_WRITE));
    fill(inner, 16 * MIB);
}
