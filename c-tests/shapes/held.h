/* The memory that a process really holds. RSS leaves out the rest of a huge page of which only a part is mapped. */
#pragma once
#include <linux/kernel-page-flags.h>

#include "shape.h"

#define PRESENT (1ULL << 63)
#define FILE_OR_SHARED (1ULL << 61)
#define FRAME_MASK ((1ULL << 55) - 1)

static inline uint64_t entry_at(int file, uint64_t index) {
    uint64_t entry;
    REQUIRE(pread(file, &entry, sizeof entry, index * sizeof entry) == sizeof entry);
    return entry;
}

/* Prints "held": the range's small pages, and the whole of each huge page that has a part in it. */
static inline void print_held(const char *start, const char *end) {
    /* One bit for each block of up to 16 TiB of physical memory. */
    static unsigned char seen[MIB];
    int pagemap = open("/proc/self/pagemap", O_RDONLY), flags = open("/proc/kpageflags", O_RDONLY);
    if (pagemap < 0 || flags < 0) skip("page frames cannot be read");
    size_t page = getpagesize(), held = 0;
    for (uintptr_t index = (uintptr_t)start / page; index < (uintptr_t)end / page; index++) {
        uint64_t entry = entry_at(pagemap, index), frame = entry & FRAME_MASK, block = frame * page / BLOCK;
        if ((entry & (PRESENT | FILE_OR_SHARED)) != PRESENT) continue;
        if (frame == 0) skip("page frames cannot be read");
        REQUIRE(block / 8 < sizeof seen);
        if (seen[block / 8] >> block % 8 & 1) continue;
        /* A split maps the zero page in place of each page that it frees. */
        uint64_t kind = entry_at(flags, frame);
        if (kind >> KPF_ZERO_PAGE & 1) continue;
        int is_huge = kind >> KPF_THP & 1;
        seen[block / 8] |= is_huge << block % 8;
        held += is_huge ? BLOCK : page;
    }
    printf("held %zu\n", held);
}
