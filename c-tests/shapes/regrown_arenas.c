/* Giving back: two thread arenas fill, are trimmed, and grow again by chunks of which only the headers are touched. */
#include "shape.h"

enum { THREADS = 2, PIECES = 896 };
static pthread_barrier_t barrier;

static void *regrow(void *unused) {
    char *pieces[PIECES];
    for (int i = 0; i < PIECES; i++) pieces[i] = fill(malloc(64 * KIB), 64 * KIB);
    pthread_barrier_wait(&barrier);
    usleep(400 * 1000);
    for (int i = PIECES; i--;) free(pieces[i]);
    for (int i = 0; i < 13; i++) fill(malloc(4 * MIB), 1);
    pthread_barrier_wait(&barrier);
    return unused;
}

static void shape(size_t total) {
    (void)total;
    free(malloc(8 * MIB)); /* so that glibc cuts smaller chunks from its heaps */
    pthread_t threads[THREADS];
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) REQUIRE(!pthread_create(&threads[i], NULL, regrow, NULL));
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}
