/* Giving back: dozens of threads each have an arena, use 1.9 MiB of it, free that and idle. */
#include <semaphore.h>

#include "shape.h"

static sem_t has_freed;

static void *work(void *unused) {
    static __thread void *blocks[1900];
    for (int i = 0; i < 1900; i++) blocks[i] = fill(malloc(1016), 1016);
    for (int i = 0; i < 1900; i++) free(blocks[i]);
    sem_post(&has_freed);
    pause();
    return unused;
}

static void shape(size_t total) {
    (void)total;
    pthread_t thread;
    REQUIRE(mallopt(M_ARENA_MAX, 64) && !sem_init(&has_freed, 0, 0));
    small_mallocs(16 * MIB);
    for (int i = 0; i < 64; i++) REQUIRE(!pthread_create(&thread, NULL, work, NULL) && !sem_wait(&has_freed));
}
