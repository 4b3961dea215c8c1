/* Random operations on mappings. Where a mapping lands differs from stock, so no outcome may depend on it: each slot
 * is a range that the program owns, with one set of flags, and an operation on part of a slot splits it. */
#pragma once
#include "steps.h"

static __thread struct mapping {
    char *start;
    size_t size;
    int protection;
    /* MADV_DONTFORK */
    bool is_kept_from_children;
} mappings[128];

static int any_protection(void) { return (int[]){PROT_NONE, PROT_READ, READ_WRITE}[pick(8) ? 2 : pick(2)]; }

static size_t whole_pages(size_t size) { return (size + PAGE - 1) & -PAGE; }

static void describe_mapping(const struct mapping *mapping) {
    if (mapping->start == NULL) return;
    int first = protection_of(mapping->start), last = protection_of(mapping->start + mapping->size - 1);
    CHECK(first == mapping->protection && last == mapping->protection);
    NOTE("  %zu bytes, protection %d, sum %x\n", mapping->size, first, first ? sum(mapping->start, mapping->size) : 0);
}

static void create_mapping(struct mapping *mapping) {
    const int extras[] = {MAP_NORESERVE, MAP_POPULATE, MAP_STACK};
    size_t size = any_size();
    int protection = any_protection(), flags = ANONYMOUS | (pick(4) ? 0 : extras[pick(COUNT(extras))]);
    char *hint = pick(8) ? NULL : mappings[pick(COUNT(mappings))].start, *start;
    CHECK(!CALL((start = mmap(hint, size, protection, flags, -1, 0)) == MAP_FAILED));
    *mapping = (struct mapping){start, whole_pages(size), protection, false};
}

/* Moves the pages from `offset` on to a free slot, or unmaps them if there is none. */
static void split(struct mapping *mapping, size_t offset) {
    struct mapping tail = *mapping;
    tail.start += offset, tail.size -= offset;
    mapping->size = offset;
    for (size_t at = 0; at < COUNT(mappings); at++)
        if (mappings[at].start == NULL) {
            mappings[at] = tail;
            return;
        }
    CHECK(!CALL(munmap(tail.start, tail.size) != 0));
}

static void resize(struct mapping *mapping, size_t size, int flags, void *target) {
    char *start;
    if (!CALL((start = mremap(mapping->start, mapping->size, size, flags, target)) == MAP_FAILED))
        mapping->start = start, mapping->size = whole_pages(size);
}

static void advise(struct mapping *mapping) {
    enum { WIPEONFORK = 18, KEEPONFORK, COLD, PAGEOUT, POPULATE_READ, POPULATE_WRITE };
    const int choices[] = {MADV_NORMAL, MADV_RANDOM,   MADV_HUGEPAGE, MADV_NOHUGEPAGE, MADV_DONTDUMP, MADV_REMOVE,
                           MADV_DOFORK, MADV_DONTFORK, MADV_WILLNEED, WIPEONFORK,      KEEPONFORK,    COLD,
                           -1,          POPULATE_READ, POPULATE_WRITE};
    int advice = choices[pick(COUNT(choices))];
    NOTE("advice %d\n", advice);
    if (CALL(madvise(mapping->start, mapping->size, advice) != 0)) return;
    if (advice == MADV_DOFORK || advice == MADV_DONTFORK) mapping->is_kept_from_children = advice == MADV_DONTFORK;
}

/* Each of these leaves the slot in one piece, so a later mremap must still work. */
static void change_a_part(const struct mapping *mapping, char *part, size_t length) {
    switch (mapping->protection == READ_WRITE ? pick(5) : 0) {
    case 1:
        CALL(mprotect(part, length, PROT_READ) != 0);
        CHECK(protection_of(part) == PROT_READ);
        CALL(mprotect(part, length, READ_WRITE) != 0);
        break;
    case 2: /* The contents are undefined until they are written again. */
        CALL(madvise(part, length, MADV_FREE) != 0);
        scribble_by(part, whole_pages(length), 4 * KIB);
        break;
    default: CALL(madvise(part, length, MADV_DONTNEED) != 0);
    }
}

static void unmap(struct mapping *mapping) {
    char *start = mapping->start;
    mapping->start = NULL;
    CALL(munmap(start, mapping->size) != 0);
    if (is_concurrent) return;
    CHECK(is_unmapped(start, PAGE) && is_unmapped(start + mapping->size - PAGE, PAGE));
    CALL(mprotect(start, mapping->size, PROT_READ) != 0);
    CALL(madvise(start, mapping->size, MADV_DONTNEED) != 0);
}

static void change_mapping(struct mapping *mapping) {
    if (mapping->size > PAGE && pick(6) == 0) split(mapping, (1 + pick(mapping->size / PAGE - 1)) * PAGE);
    char *start = mapping->start;
    size_t size = mapping->size, offset = pick(size / PAGE) * PAGE, length = 1 + pick(size - offset);
    switch (pick(16)) {
    case 0: resize(mapping, pick(2) ? any_size() : size + length, MREMAP_MAYMOVE, NULL); break;
    case 1: resize(mapping, size, MREMAP_MAYMOVE | MREMAP_FIXED, map(size)); break;
    case 2: /* Shrinking frees the space that growing in place needs. */
        resize(mapping, offset + PAGE, 0, NULL);
        if (!is_concurrent) resize(mapping, size, 0, NULL);
        break;
    case 3: CALL(mprotect(start, size, mapping->protection = any_protection()) != 0); break;
    case 4:
    case 5: change_a_part(mapping, start + offset, length); break;
    case 6:
    case 7: advise(mapping); break;
    case 8:
        CALL(mmap(start, size, mapping->protection = any_protection(), ANONYMOUS | MAP_FIXED, -1, 0) != start);
        mapping->is_kept_from_children = false;
        break;
    case 9:
        CALL(mmap(start + offset, length, READ_WRITE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == MAP_FAILED);
        CALL(munmap(start + offset + 1, length) != 0);
        CALL(mremap(start + 1, size, 2 * size, MREMAP_MAYMOVE) == MAP_FAILED);
        break;
    case 10: /* Threads share RLIMIT_MEMLOCK, so which of them reached it first would be chance. */
        if (!is_concurrent) CALL((pick(3) ? mlock : munlock)(start, size) != 0);
        break;
    default: unmap(mapping);
    }
}

static void step_mapping(void) {
    struct mapping *mapping = &mappings[pick(COUNT(mappings))];
    bool is_new = mapping->start == NULL;
    if (!is_new && pick(2)) describe_mapping(mapping);
    is_new ? create_mapping(mapping) : change_mapping(mapping);
    /* Reading maps the zero page, so most new mappings are written first. */
    if (!is_new || pick(4) == 0) describe_mapping(mapping);
    if (mapping->start != NULL && mapping->protection == READ_WRITE && pick(8)) scribble(mapping->start, mapping->size);
}

static void unmap_mappings(void) {
    for (struct mapping *mapping = mappings; mapping < mappings + COUNT(mappings); mapping++) {
        describe_mapping(mapping);
        if (mapping->start != NULL) unmap(mapping);
    }
}
