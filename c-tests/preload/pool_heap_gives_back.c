/* glibc gives memory back, and resizes it, by calls that the shim cannot see. */
#include "pool.h"

static char *blocks[2048];

static void free_all_but_last(size_t count) {
    for (size_t at = 0; at + 1 < count; at++) free(blocks[at]);
}

/* An arena's second heap is unmapped when it falls empty, and mapped again in the next round. */
static void *fill_arena(void *nothing) {
    for (int round = 0; round < 2; round++) {
        fill_heap(blocks, 1400);
        pooled(blocks[500], 0), pooled(blocks[1300], 0);
        check_heap(blocks, 1400);
        for (size_t at = 1400; at-- > 0;) free(blocks[at]);
    }
    return nothing;
}

static void resize(void) {
    size_t size = 36 * MIB;
    char *block = pooled(fill(malloc(size), size, 1), size);
    CHECK(holds(block = realloc(block, 2 * size), size, 1));
    fill(pooled(block, 2 * size), 2 * size, 2);
    CHECK(holds(block = realloc(block, size + PAGE), size, 2) && holds(block = realloc(block, 3 * size), size, 2));
    free(block);
}

/* The heap grows past a range of the program's own, which the program may have protected and so stays as it is.
 * It leaves the pool before the program lowers the break. */
static void move_the_break(void) {
    char *own = fill(sbrk(9 * MIB), 9 * MIB, 7), *block = NULL;
    for (int count = 0; count < 400; count++) block = fill(malloc(64 * KIB), 64 * KIB, 8);
    CHECK(page_size_at(own + 4 * MIB) == PAGE && holds(pooled(block, 0), 64 * KIB, 8));
    char *top = sbrk(4 * MIB);
    CHECK(sbrk(-4 * (intptr_t)MIB) == top + 4 * MIB && sbrk(0) == top);
    CHECK(holds(own, 9 * MIB, 7) && holds(block, 64 * KIB, 8) && page_size_at(block) == PAGE);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    pthread_t thread;
    if (strcmp(argv[1], "realloc") == 0) resize();
    if (strcmp(argv[1], "arenas") == 0)
        CHECK(pthread_create(&thread, NULL, fill_arena, NULL) == 0 && pthread_join(thread, NULL) == 0);

    fill_heap(blocks, 512);
    pooled(blocks[400], 0);
    if (strcmp(argv[1], "mallopt") == 0) CHECK(mallopt(M_TRIM_THRESHOLD, 128 * KIB) == 1);
    if (strcmp(argv[1], "sbrk") == 0) move_the_break();
    free_all_but_last(512);
    if (strcmp(argv[1], "malloc_trim") == 0) CHECK(malloc_trim(0) == 1 && page_size_at(blocks[400]) == PAGE);
    free(blocks[511]);
    drain_pool();
    fill_heap(blocks, 640);
    check_heap(blocks, 640);
}
