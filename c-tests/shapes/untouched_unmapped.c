/* A vast mapping is made, barely touched and unmapped. The work is counted. */
#include "untouched.h"

static void map_and_unmap(size_t size) {
    char *memory = reserve(size);
    use_the_start(memory);
    REQUIRE(!munmap(memory, size));
}

static void shape(size_t total) {
    count_a_round(map_and_unmap, total);
}
