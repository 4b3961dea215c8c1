/* Random operations on mappings. Where a mapping lands differs from stock, so no outcome may depend on it: each slot
 * is a range that the program owns, with one protection, and an operation on part of a slot splits it. */
#pragma once
#include "steps.h"

static struct mapping {
    char *start;
    size_t size;
    int protection;
} mappings[48];

static int any_protection(void) { return (int[]){PROT_NONE, PROT_READ, READ_WRITE}[pick(8) ? 2 : pick(2)]; }

static size_t whole_pages(size_t size) { return (size + PAGE - 1) & -PAGE; }

static void describe_mapping(const struct mapping *mapping) {
    if (mapping->start == NULL) return;
    int first = protection_of(mapping->start), last = protection_of(mapping->start + mapping->size - 1);
    CHECK(first == mapping->protection && last == mapping->protection);
    printf("  %zu bytes, protection %d, sum %x\n", mapping->size, first,
           first ? sum(mapping->start, mapping->size) : 0);
}

static void create_mapping(struct mapping *mapping) {
    const int extras[] = {MAP_NORESERVE, MAP_POPULATE, MAP_STACK};
    size_t size = any_size();
    int protection = any_protection(), flags = ANONYMOUS | (pick(4) ? 0 : extras[pick(COUNT(extras))]);
    char *hint = pick(8) ? NULL : mappings[pick(COUNT(mappings))].start, *start;
    CHECK(!SHOW((start = mmap(hint, size, protection, flags, -1, 0)) == MAP_FAILED));
    *mapping = (struct mapping){start, whole_pages(size), protection};
}

/* Moves the pages from `offset` on to a free slot, or unmaps them if there is none. */
static void split(struct mapping *mapping, size_t offset) {
    struct mapping tail = {mapping->start + offset, mapping->size - offset, mapping->protection};
    mapping->size = offset;
    for (size_t at = 0; at < COUNT(mappings); at++)
        if (mappings[at].start == NULL) {
            mappings[at] = tail;
            return;
        }
    CHECK(!SHOW(munmap(tail.start, tail.size) != 0));
}

static void resize(struct mapping *mapping, size_t size, int flags, void *target) {
    char *start;
    if (!SHOW((start = mremap(mapping->start, mapping->size, size, flags, target)) == MAP_FAILED))
        *mapping = (struct mapping){start, whole_pages(size), mapping->protection};
}

static void change_mapping(struct mapping *mapping) {
    const int advice[] = {MADV_NORMAL, MADV_RANDOM, MADV_HUGEPAGE, MADV_NOHUGEPAGE, MADV_DONTDUMP, MADV_REMOVE, -1};
    if (mapping->size > PAGE && pick(4) == 0) split(mapping, (1 + pick(mapping->size / PAGE - 1)) * PAGE);
    char *start = mapping->start;
    size_t size = mapping->size, offset = pick(size / PAGE) * PAGE, length = 1 + pick(size - offset);
    switch (pick(12)) {
    case 0: resize(mapping, any_size(), MREMAP_MAYMOVE, NULL); break;
    case 1: resize(mapping, size, MREMAP_MAYMOVE | MREMAP_FIXED, map(size)); break;
    case 2: /* Shrinking frees the space that growing in place needs. */
        resize(mapping, offset + PAGE, 0, NULL);
        resize(mapping, size, 0, NULL);
        break;
    case 3: SHOW(mprotect(start, size, mapping->protection = any_protection()) != 0); break;
    case 4: SHOW(madvise(start + offset, length, MADV_DONTNEED) != 0); break;
    case 5: SHOW(madvise(start, size, advice[pick(COUNT(advice))]) != 0); break;
    case 6:
        SHOW(mmap(start, size, mapping->protection = any_protection(), ANONYMOUS | MAP_FIXED, -1, 0) != start);
        break;
    case 7:
        SHOW(mmap(start + offset, length, READ_WRITE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == MAP_FAILED);
        SHOW(munmap(start + offset + 1, length) != 0);
        SHOW(mremap(start + 1, size, 2 * size, MREMAP_MAYMOVE) == MAP_FAILED);
        break;
    default:
        SHOW(munmap(start, size) != 0);
        SHOW(mprotect(start, size, PROT_READ) != 0);
        SHOW(madvise(start, size, MADV_DONTNEED) != 0);
        mapping->start = NULL;
    }
}

static void step_mapping(void) {
    struct mapping *mapping = &mappings[pick(COUNT(mappings))];
    mapping->start == NULL ? create_mapping(mapping) : change_mapping(mapping);
    describe_mapping(mapping);
    if (mapping->start != NULL && mapping->protection == READ_WRITE) scribble(mapping->start, mapping->size);
}
