/* A reservation of which only the start is ever used. */
#pragma once
#include "../preload/wrappers/counting.h"
#include "shape.h"

static inline char *reserve(size_t size) {
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) skip("the host does not overcommit");
    return memory;
}

static inline void use_the_start(char *memory) {
    for (size_t offset = 0; offset < 64 * KIB; offset += 4 * KIB) memory[offset] = 1;
}

/* Only the last round is counted, since the first ones pay for whatever is set up once. */
static inline void count_a_round(void (*round)(size_t), size_t size) {
    small_mallocs(12 * MIB);
    round(size), round(size);
    toggle_counting();
    round(size);
    stop_stepping();
    toggle_counting();
}
