/* Steps that fork or start threads. */
#pragma once
#include "blocks.h"
#include "growth.h"
#include "mappings.h"

static void step_memory(void) { pick(2) ? step_mapping() : step_block(); }

/* The child checks all that it inherited, and goes on with it. Meanwhile the parent writes to its own copy. */
static void step_fork(void) {
    CHECK(fflush(transcript) == 0);
    pid_t child = fork();
    if (child == 0) {
        for (struct mapping *mapping = mappings; mapping < mappings + COUNT(mappings); mapping++) {
            if (mapping->start == NULL || !mapping->is_kept_from_children) continue;
            CHECK(is_unmapped(mapping->start, PAGE));
            mapping->start = NULL;
        }
        for (int step = 0; step < 40; step++) step_memory();
        unmap_mappings();
        free_blocks();
        _exit(fflush(transcript) != 0);
    }
    for (int write = 0; write < 16; write++) {
        struct mapping *mapping = &mappings[pick(COUNT(mappings))];
        if (mapping->start != NULL && mapping->protection == READ_WRITE) scribble(mapping->start, mapping->size);
    }
    expect_success(child);
}

struct worker {
    pthread_t thread;
    uint64_t seed;
    /* A block that goes from the main thread to this one, and another that goes back. */
    struct block block;
    char *text;
    size_t length;
};

static void *work(void *argument) {
    struct worker *worker = argument;
    seed_with(worker->seed);
    CHECK((transcript = open_memstream(&worker->text, &worker->length)) != NULL);
    blocks[0] = worker->block;
    if (pick(4) == 0) step_growth();
    for (int step = 0; step < 60; step++) step_memory();
    worker->block = blocks[0], blocks[0].start = NULL;
    unmap_mappings();
    free_blocks();
    end_bursts();
    CHECK(fclose(transcript) == 0);
    return NULL;
}

/* Each thread has its own slots and transcript, so the order in which they run changes nothing. */
static void step_threads(void) {
    struct worker workers[3];
    size_t count = 1 + pick(COUNT(workers));
    is_concurrent = has_thread_arenas = true;
    for (size_t at = 0; at < count; at++) {
        workers[at] = (struct worker){.seed = pick(UINT32_MAX), .block = blocks[at]};
        CHECK(!CALL(pthread_create(&workers[at].thread, NULL, work, &workers[at]) != 0));
    }
    for (int step = 0; step < 30; step++) step_mapping();
    for (size_t at = 0; at < count; at++) {
        CHECK(pthread_join(workers[at].thread, NULL) == 0);
        blocks[at] = workers[at].block;
        NOTE("thread %zu\n%s", at, workers[at].text);
        free(workers[at].text);
    }
    is_concurrent = false;
}
