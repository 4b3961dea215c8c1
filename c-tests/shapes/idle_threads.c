/* Small: hundreds of threads that allocate 1 KiB each. */
#include "shape.h"

enum { THREADS = 400 };
static pthread_barrier_t ready;

static void *work(void *unused) {
    fill(malloc(KIB), KIB);
    pthread_barrier_wait(&ready);
    pause();
    return unused;
}

static void shape(size_t total) {
    (void)total;
    pthread_t thread;
    pthread_barrier_init(&ready, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++) REQUIRE(!pthread_create(&thread, NULL, work, NULL));
    pthread_barrier_wait(&ready);
}
