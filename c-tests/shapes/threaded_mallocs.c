/* Dense: four thread arenas grow by small chunks. */
#include "shape.h"

enum { THREADS = 4 };

static void *work(void *share) {
    small_mallocs((size_t)share);
    return NULL;
}

static void shape(size_t total) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) REQUIRE(!pthread_create(&threads[i], NULL, work, (void *)(total / THREADS)));
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}
