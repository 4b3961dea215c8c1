/* For ThreadSanitizer: two threads write one word with nothing to order them. */
#include "hazard.h"

static int written;

__attribute__((noinline)) static void *planted(void *word) {
    *(volatile long *)word = 1;
    __atomic_store_n(&written, 1, __ATOMIC_RELAXED);
    return NULL;
}

int main(void) {
    pthread_t thread;
    char *block = warm_up();
    CHECK(pthread_create(&thread, NULL, planted, block) == 0);
    while (!__atomic_load_n(&written, __ATOMIC_RELAXED)) usleep(1000);
    planted(block);
    CHECK(pthread_join(thread, NULL) == 0);
}
