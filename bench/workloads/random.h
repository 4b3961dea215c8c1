// The same pseudo-random numbers in every run.
#pragma once
#include <stdint.h>

static inline uint32_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(*state >> 32);
}
