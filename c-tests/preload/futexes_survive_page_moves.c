/* Futexes work while the page that they lie in is locked or partly protected, which may make the shim move it. */
#include <semaphore.h>

#include "hazard.h"

static pthread_mutex_t *volatile mutex;

static void *await(void *semaphore) {
    CHECK(sem_wait(semaphore) == 0);
    return NULL;
}

static void *contend(void *unused) {
    for (pthread_mutex_t *held; (held = mutex) != NULL;) CHECK(pthread_mutex_timedlock(held, &(struct timespec){0, 1}) == ETIMEDOUT);
    return unused;
}

int main(void) {
    pthread_t thread;
    wake();
    sem_t *shared = (sem_t *)map_with(NULL, 32 * MIB, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS);
    CHECK(sem_init(shared, 1, 0) == 0 && pthread_create(&thread, NULL, await, shared) == 0);
    usleep(50000);
    CHECK(mlock(shared, PAGE) == 0 && sem_post(shared) == 0 && pthread_join(thread, NULL) == 0);

    pthread_mutexattr_t inherits;
    CHECK(pthread_mutexattr_init(&inherits) == 0 && pthread_mutexattr_setprotocol(&inherits, PTHREAD_PRIO_INHERIT) == 0);
    for (int round = 0; round < 12; round++) {
        char *mapping = fill(map(4 * MIB), 2 * MIB, 1);
        CHECK(pthread_mutex_init((void *)mapping, &inherits) == 0 && pthread_mutex_lock((void *)mapping) == 0);
        mutex = (void *)mapping;
        CHECK(round > 0 || pthread_create(&thread, NULL, contend, NULL) == 0);
        usleep(2000);
        CHECK(mprotect(mapping + MIB, PAGE, PROT_NONE) == 0);
    }
    mutex = NULL;
    CHECK(pthread_join(thread, NULL) == 0);
}
