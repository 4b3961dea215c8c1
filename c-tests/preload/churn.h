/* Allocator and mapping traffic that keeps the shim on its slow paths. */
#pragma once
#include "hazard.h"

/* One round makes only the system calls brk, mmap, mremap, munmap and, in a thread, mprotect and madvise. */
static inline void churn(uint64_t *random) {
    char *small[40];
    for (size_t at = 0; at < COUNT(small); at++) small[at] = fill(malloc(60 * KIB), 60 * KIB, at);
    size_t size = SIZES[below(random, COUNT(SIZES))];
    char *mapping = fill(map(size), size, 2);
    char *block = fill(calloc(1, size), size, 3);
    block = realloc(block, 2 * size);
    CHECK(block != NULL && holds(block, size, 3) && holds(mapping, size, 2));
    free(block);
    CHECK(munmap(mapping, size) == 0);
    for (size_t at = 0; at < COUNT(small); at++) {
        CHECK(holds(small[at], 60 * KIB, at));
        free(small[at]);
    }
}

static inline void churn_for(int rounds) {
    for (uint64_t random = rounds; rounds > 0; rounds--) churn(&random);
}

static struct {
    pthread_t threads[2];
    bool stop;
} churners;

static inline void *churn_until_stopped(void *seed) {
    uint64_t random = (uintptr_t)seed;
    do churn(&random);
    while (!__atomic_load_n(&churners.stop, __ATOMIC_RELAXED));
    return NULL;
}

static inline void start_churners(void) {
    for (size_t at = 0; at < COUNT(churners.threads); at++)
        CHECK(pthread_create(&churners.threads[at], NULL, churn_until_stopped, (void *)(at + 1)) == 0);
}

static inline void stop_churners(void) {
    __atomic_store_n(&churners.stop, true, __ATOMIC_RELAXED);
    for (size_t at = 0; at < COUNT(churners.threads); at++) CHECK(pthread_join(churners.threads[at], NULL) == 0);
}
