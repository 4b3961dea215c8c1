/* One thread waits for another inside `dl_iterate_phdr`, as for an interpreter's lock. The other looks up a symbol. */
#include <dlfcn.h>
#include <link.h>
#include <semaphore.h>

#include "hazard.h"

static sem_t is_inside, may_leave;

static int wait_inside(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)object, (void)size, (void)unused;
    CHECK(sem_post(&is_inside) == 0 && sem_wait(&may_leave) == 0);
    return 1;
}

static void *walk(void *unused) {
    dl_iterate_phdr(wait_inside, NULL);
    return unused;
}

int main(void) {
    pthread_t walker;
    wake();
    alarm(60);
    CHECK(sem_init(&is_inside, 0, 0) == 0 && sem_init(&may_leave, 0, 0) == 0);
    CHECK(pthread_create(&walker, NULL, walk, NULL) == 0 && sem_wait(&is_inside) == 0);
    void *libc = dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD);
    CHECK(libc != NULL && dlsym(libc, "getpid") != NULL && dlclose(libc) == 0);
    CHECK(sem_post(&may_leave) == 0 && pthread_join(walker, NULL) == 0);
}
