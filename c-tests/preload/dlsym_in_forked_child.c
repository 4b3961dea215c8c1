/* A child can call dlsym although another thread was walking the loaded objects at the fork. */
#include <dlfcn.h>
#include <link.h>

#include "hazard.h"

static pthread_barrier_t step;

static int stay(struct dl_phdr_info *info, size_t size, void *unused) {
    (void)info, (void)size, (void)unused;
    pthread_barrier_wait(&step);
    pthread_barrier_wait(&step);
    return 1;
}

static void *walk(void *unused) {
    dl_iterate_phdr(stay, NULL);
    return unused;
}

int main(void) {
    pthread_t thread;
    void *self = dlopen(NULL, RTLD_NOW);
    pthread_barrier_init(&step, NULL, 2);
    CHECK(self && pthread_create(&thread, NULL, walk, NULL) == 0);
    pthread_barrier_wait(&step);
    pid_t child = fork();
    if (child == 0) _exit(!dlsym(self, "getpid"));
    pthread_barrier_wait(&step);
    expect_success(child);
}
