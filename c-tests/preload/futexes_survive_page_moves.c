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

static void *exit_soon(void *lock) {
    CHECK(lock == NULL || pthread_mutex_lock(lock) == 0);
    usleep(1000);
    return NULL;
}

/* The kernel clears a thread's ID at the top of its stack, and marks the robust mutexes that it holds. */
static void exits_are_seen(const pthread_mutexattr_t *robust) {
    for (int round = 0; round < 6; round++) {
        char *mapping = fill(map(4 * MIB), 4 * MIB, 1);
        pthread_mutex_t *lock = robust ? (void *)(mapping + 3 * MIB) : NULL;
        pthread_attr_t attributes;
        pthread_t thread;
        CHECK(pthread_attr_init(&attributes) == 0);
        CHECK(robust ? !pthread_mutex_init(lock, robust) : !pthread_attr_setstack(&attributes, mapping + 3 * MIB, MIB));
        CHECK(pthread_create(&thread, &attributes, exit_soon, lock) == 0);
        CHECK(mprotect(mapping + 2 * MIB, PAGE, PROT_NONE) == 0 && pthread_join(thread, NULL) == 0);
        CHECK(!robust || pthread_mutex_trylock(lock) == EOWNERDEAD);
    }
}

int main(void) {
    pthread_t thread;
    wake();
    sem_t *shared = (sem_t *)map_with(NULL, 32 * MIB, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS);
    CHECK(sem_init(shared, 1, 0) == 0 && pthread_create(&thread, NULL, await, shared) == 0);
    usleep(50000);
    CHECK(mlock(shared, PAGE) == 0 && sem_post(shared) == 0 && pthread_join(thread, NULL) == 0);

    pthread_mutexattr_t robust, inherits;
    exits_are_seen(NULL);
    /* Either kind of mutex ends the use of a pool, so each gets a process. */
    pid_t child = fork();
    if (child == 0) {
        CHECK(pthread_mutexattr_init(&robust) == 0 && pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST) == 0);
        exits_are_seen(&robust);
        _exit(0);
    }
    expect_success(child);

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
