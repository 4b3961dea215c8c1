/* What the programs for hugetlb pools share. POOL_IS_FULL says that a test guest's pool is theirs alone. */
#pragma once
#include <sys/single_threaded.h>

#include "hazard.h"

static inline bool has_full_pool(void) { return getenv("POOL_IS_FULL") != NULL && getenv("LD_PRELOAD") != NULL; }

static inline size_t page_size_at(const void *address) {
    FILE *smaps = fopen("/proc/self/smaps", "r");
    CHECK(smaps != NULL);
    size_t start, end, size = 0;
    bool is_inside = false;
    for (char line[512]; size == 0 && fgets(line, sizeof line, smaps) != NULL;) {
        if (sscanf(line, "%zx-%zx ", &start, &end) == 2) is_inside = start <= (size_t)address && (size_t)address < end;
        else if (is_inside) sscanf(line, "KernelPageSize: %zu", &size);
    }
    fclose(smaps);
    return size * KIB;
}

/* Checks that the middle of the range is in the pool, if there is one, until the first thread and no longer. */
static inline char *pooled(char *start, size_t size) {
    CHECK(!has_full_pool() || (page_size_at(start + size / 2) > PAGE) == __libc_single_threaded);
    return start;
}

/* Reserves what is left of the pool, as another process might. */
static inline void drain_pool(void) {
    for (size_t size = 1024 * MIB; has_full_pool() && size >= 2 * MIB;)
        if (mmap(NULL, size, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0) == MAP_FAILED) size /= 2;
}

/* Fills blocks of 64 KiB, each with its index. */
static inline void fill_heap(char **blocks, size_t count) {
    for (size_t at = 0; at < count; at++) blocks[at] = fill(malloc(64 * KIB), 64 * KIB, at);
}

static inline void check_heap(char **blocks, size_t count) {
    for (size_t at = 0; at < count; at++) CHECK(holds(blocks[at], 64 * KIB, at));
}
