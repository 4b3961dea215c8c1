/* 20,000 threads that come and go leave nothing behind. */
#include "hazard.h"

static void *allocate(void *unused) {
    free(fill(malloc(KIB), KIB, 1));
    return unused;
}

static void run_threads(int count) {
    for (pthread_t threads[8]; count > 0; count -= COUNT(threads)) {
        for (size_t at = 0; at < COUNT(threads); at++) CHECK(pthread_create(&threads[at], NULL, allocate, NULL) == 0);
        for (size_t at = 0; at < COUNT(threads); at++) CHECK(pthread_join(threads[at], NULL) == 0);
    }
}

/* In THP mode `always`, khugepaged fills out the stacks in its own time. So huge pages are left out, and what the heap
 * has handed out is counted instead. */
static size_t held(void) {
    const char *rollup = "/proc/self/smaps_rollup";
    return (number_in(rollup, "Anonymous:") - number_in(rollup, "AnonHugePages:")) * KIB + mallinfo2().uordblks;
}

int main(void) {
    /* The number of arenas would depend on how many threads happen to overlap. */
    mallopt(M_ARENA_MAX, 2);
    warm_up();
    run_threads(1000);
    size_t before = held(), mappings = count_mappings();
    run_threads(19000);
    /* A leak of 256 bytes a thread would be more than this. */
    CHECK(held() < before + 4 * MIB);
    CHECK(count_mappings() < mappings + 32);
}
