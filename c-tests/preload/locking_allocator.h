/* An allocator that calls mmap and munmap under its lock. It aborts where a real one would hang or corrupt itself:
 * when it is re-entered, or given a block that is not its own. */
#pragma once
#include "hazard.h"

struct header {
    char *mapping;
    size_t mapped, size, magic;
};
#define MAGIC ((size_t)0x5eed5eed)

static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;

static struct header header_of(void *block) {
    struct header header = *(struct header *)((uintptr_t)block - sizeof header);
    CHECK(header.magic == MAGIC);
    return header;
}

void *memalign(size_t alignment, size_t size) {
    CHECK(pthread_mutex_lock(&lock) == 0);
    size_t mapped = size + alignment + sizeof(struct header);
    char *mapping = map(mapped);
    struct header *block = (void *)(((uintptr_t)mapping + sizeof *block + alignment - 1) & -alignment);
    block[-1] = (struct header){mapping, mapped, size, MAGIC};
    CHECK(pthread_mutex_unlock(&lock) == 0);
    return block;
}

void free(void *block) {
    if (block == NULL) return;
    CHECK(pthread_mutex_lock(&lock) == 0);
    struct header header = header_of(block);
    CHECK(munmap(header.mapping, header.mapped) == 0);
    CHECK(pthread_mutex_unlock(&lock) == 0);
}

void *malloc(size_t size) { return memalign(16, size); }
void *calloc(size_t count, size_t size) { return memalign(16, count * size); }

void *realloc(void *old, size_t size) {
    void *block = malloc(size);
    size_t kept = old == NULL ? 0 : header_of(old).size;
    if (kept > 0) memcpy(block, old, kept < size ? kept : size);
    free(old);
    return block;
}
