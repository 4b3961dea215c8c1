/* msync is a cancellation point, so glibc unwinds through the shim's frame to the program's clean-up. */
#include "hazard.h"

static void clean_up(void *cleaned) { *(bool *)cleaned = true; }

static void *cancel_self(void *cleaned) {
    char *mapping = map(PAGE);
    pthread_cleanup_push(clean_up, cleaned);
    CHECK(pthread_cancel(pthread_self()) == 0);
    msync(mapping, PAGE, MS_SYNC);
    pthread_cleanup_pop(false);
    return NULL;
}

int main(void) {
    pthread_t thread;
    void *result;
    bool cleaned = false;
    warm_up();
    CHECK(pthread_create(&thread, NULL, cancel_self, &cleaned) == 0 && pthread_join(thread, &result) == 0);
    CHECK(result == PTHREAD_CANCELED && cleaned);
}
