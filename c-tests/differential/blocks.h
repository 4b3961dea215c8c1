/* Random operations of the malloc family. */
#pragma once
#include "steps.h"

static struct block {
    char *start;
    size_t size;
    /* Bytes past this are uninitialised, and may differ from stock. */
    size_t known;
} blocks[64];

static void describe_block(const struct block *block) {
    if (block->start == NULL) return;
    CHECK(malloc_usable_size(block->start) >= block->size);
    printf("  %zu bytes, sum %x\n", block->size, sum(block->start, block->known));
}

static void create_block(struct block *block) {
    size_t size = any_size(), alignment = (size_t)16 << pick(19), known = 0;
    void *start = NULL;
    switch (pick(8)) {
    case 0: SHOW(posix_memalign(&start, alignment, size) != 0); break;
    case 1: SHOW(!(start = memalign(alignment, size))); break;
    case 2: alignment = PAGE, SHOW(!(start = valloc(size))); break;
    case 3:
    case 4: alignment = 16, known = size, SHOW(!(start = calloc(1, size))); break;
    default: alignment = 16, SHOW(!(start = malloc(size)));
    }
    CHECK(start != NULL && (uintptr_t)start % alignment == 0);
    *block = (struct block){start, size, known};
}

static void change_block(struct block *block) {
    if (pick(2)) {
        SHOW((free(block->start), false));
        block->start = NULL;
        return;
    }
    size_t size = pick(16) ? any_size() : SIZE_MAX - pick(4 * MIB);
    char *start;
    if (!SHOW(!(start = realloc(block->start, size))))
        *block = (struct block){start, size, block->known < size ? block->known : size};
}

static void step_block(void) {
    struct block *block = &blocks[pick(COUNT(blocks))];
    block->start == NULL ? create_block(block) : change_block(block);
    describe_block(block);
    if (block->start != NULL && pick(4)) fill(block->start, block->known = block->size, pick(256));
    if (pick(100) == 0) malloc_trim(0);
}
