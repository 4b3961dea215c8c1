// Four threads each keep replacing random blocks of 64 bytes to 4 MiB, by malloc, realloc and mmap.
#include <err.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "random.h"

enum { THREADS = 4, BLOCKS = 64, REPLACEMENTS = 1000, SMALLEST = 64, DOUBLINGS = 16 };
enum way { BY_MALLOC, BY_REALLOC, BY_MMAP, WAYS };

struct block {
    void *start;
    size_t bytes;
    bool is_mapped;
};

static void replace(struct block *block, enum way way, size_t bytes) {
    if (block->is_mapped) {
        munmap(block->start, block->bytes);
        block->start = NULL;
    } else if (way != BY_REALLOC) {
        free(block->start);
    }
    if (way == BY_MALLOC) block->start = malloc(bytes);
    if (way == BY_REALLOC) block->start = realloc(block->start, bytes);
    if (way == BY_MMAP) block->start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!block->start || block->start == MAP_FAILED) err(1, "cannot get %zu bytes", bytes);
    block->bytes = bytes;
    block->is_mapped = way == BY_MMAP;
}

static void *churn(void *seed) {
    uint64_t state = (uintptr_t)seed;
    struct block blocks[BLOCKS] = {0};
    for (int step = 0; step < REPLACEMENTS; step++) {
        struct block *block = &blocks[next_random(&state) % BLOCKS];
        size_t least = (size_t)SMALLEST << next_random(&state) % DOUBLINGS;
        size_t bytes = least + next_random(&state) % least;
        replace(block, next_random(&state) % WAYS, bytes);
        memset(block->start, 1, 1 + next_random(&state) % bytes);
    }
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    for (uintptr_t number = 0; number < THREADS; number++) {
        if (pthread_create(&threads[number], NULL, churn, (void *)number)) errx(1, "cannot start a thread");
    }
    for (int number = 0; number < THREADS; number++) pthread_join(threads[number], NULL);
}
