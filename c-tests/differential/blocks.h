/* Random operations of the malloc family. */
#pragma once
#include "steps.h"

/* In a thread's arena, glibc may fail, retry and succeed, depending on the layout. That leaves errno set. */
static bool has_thread_arenas;
#define ALLOCATE(failed) (errno = EDOM, note_allocation(#failed, (failed)))

static bool note_allocation(const char *call, bool failed) {
    if (has_thread_arenas && !failed) errno = EDOM;
    return note_call(call, failed);
}

static __thread struct block {
    char *start;
    size_t size;
    /* Bytes past this are uninitialised, and may differ from stock. */
    size_t known;
} blocks[256];

static void describe_block(const struct block *block) {
    if (block->start == NULL) return;
    CHECK(malloc_usable_size(block->start) >= block->size);
    NOTE("  %zu bytes, sum %x\n", block->size, sum(block->start, block->known));
}

static void create_block(struct block *block) {
    size_t size = any_size(), alignment = (size_t)16 << pick(pick(8) ? 9 : 19), known = 0;
    void *start = NULL;
    switch (pick(12)) {
    case 0: ALLOCATE(posix_memalign(&start, alignment, size) != 0); break;
    case 1: ALLOCATE(!(start = memalign(alignment, size))); break;
    case 2: alignment = PAGE, ALLOCATE(!(start = valloc(size))); break;
    case 3: size = (size + alignment - 1) & -alignment, ALLOCATE(!(start = aligned_alloc(alignment, size))); break;
    case 4:
    case 5: alignment = 16, known = size, ALLOCATE(!(start = calloc(1, size))); break;
    default: alignment = 16, ALLOCATE(!(start = malloc(size)));
    }
    CHECK(start != NULL && (uintptr_t)start % alignment == 0);
    *block = (struct block){start, size, known};
}

static void change_block(struct block *block) {
    if (pick(2)) {
        CALL((free(block->start), false));
        block->start = NULL;
        return;
    }
    /* A size near the old one keeps a large block large. */
    size_t size = pick(3) ? any_size() : 1 + block->size / 2 + pick(block->size);
    if (pick(16) == 0) size = SIZE_MAX - pick(4 * MIB);
    char *start;
    if (!ALLOCATE(!(start = realloc(block->start, size))))
        *block = (struct block){start, size, block->known < size ? block->known : size};
}

static void step_block(void) {
    struct block *block = &blocks[pick(COUNT(blocks))];
    block->start == NULL ? create_block(block) : change_block(block);
    describe_block(block);
    if (block->start != NULL && pick(4)) scribble_by(block->start, block->known = block->size, 4 * KIB);
    if (pick(400) == 0) malloc_trim(0);
}

static void free_blocks(void) {
    for (struct block *block = blocks; block < blocks + COUNT(blocks); block++) {
        describe_block(block);
        free(block->start);
        block->start = NULL;
    }
}
