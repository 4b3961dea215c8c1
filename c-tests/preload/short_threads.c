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

int main(void) {
    /* The number of arenas would depend on how many threads happen to overlap. */
    mallopt(M_ARENA_MAX, 2);
    warm_up();
    run_threads(1000);
    size_t resident = status_bytes("RssAnon:"), mappings = count_mappings();
    run_threads(19000);
    /* One more huge page is allowed; a leak of 256 bytes a thread is not. */
    CHECK(status_bytes("RssAnon:") < resident + 4 * MIB);
    CHECK(count_mappings() < mappings + 32);
}
