/* For ThreadSanitizer: two threads write one word with nothing to order them. */
#include "hazard.h"

static int writes;

static void await_writes(int count) {
    while (__atomic_load_n(&writes, __ATOMIC_RELAXED) < count) usleep(1000);
}

/* Neither thread ends before both have written: the sanitizer's report reads the other one's state. */
__attribute__((noinline)) static void *planted(void *word) {
    *(volatile long *)word = 1;
    __atomic_fetch_add(&writes, 1, __ATOMIC_RELAXED);
    await_writes(2);
    return NULL;
}

int main(void) {
    pthread_t thread;
    char *block = warm_up();
    CHECK(pthread_create(&thread, NULL, planted, block) == 0);
    await_writes(1);
    planted(block);
    CHECK(pthread_join(thread, NULL) == 0);
}
