/* A vfork child, which shares the shim's state, is the first to allocate. The parent then uses memory densely. */
#include "shape.h"

static void allocate_in_child(void) {
    if (vfork() == 0) {
        free(fill(calloc(1, 24 * MIB), 12 * MIB));
        _exit(0);
    }
}

static void shape(size_t total) {
    int status;
    allocate_in_child();
    REQUIRE(wait(&status) > 0 && status == 0);
    heap_and_mapping(total);
}
