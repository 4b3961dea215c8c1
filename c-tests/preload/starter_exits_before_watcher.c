/* The thread that caused the watcher to start ends, and its stack and TLS are unmapped. */
#include "hazard.h"

static void *start(void *unused) {
    (void)unused;
    return warm_up();
}

int main(void) {
    pthread_t thread;
    pthread_attr_t attributes;
    void *block, *stack = map(MIB);
    CHECK(pthread_attr_init(&attributes) == 0 && pthread_attr_setstack(&attributes, stack, MIB) == 0);
    CHECK(pthread_create(&thread, &attributes, start, NULL) == 0 && pthread_join(thread, &block) == 0);
    CHECK(mprotect(stack, MIB, PROT_NONE) == 0);
    fill(block, PROBATION, 1);
    usleep(200000);
    CHECK(holds(block, PROBATION, 1));
}
