/* The shim's slow paths and its report fit on the smallest stack that a thread can have. */
#include "churn.h"

static void *work(void *unused) {
    fill(warm_up(), PROBATION / 2, 1);
    churn_for(4);
    exit(0);
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_attr_t attributes;
    CHECK(pthread_attr_init(&attributes) == 0);
    CHECK(pthread_attr_setstacksize(&attributes, sysconf(_SC_THREAD_STACK_MIN)) == 0);
    CHECK(pthread_create(&thread, &attributes, work, NULL) == 0);
    pthread_join(thread, NULL);
    return 1;
}
