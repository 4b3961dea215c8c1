/* Loading libraries with TLS makes every live thread grow its TLS vector, through malloc. Argument: libraries/plugin.
 */
#include <dlfcn.h>
#include <sys/sendfile.h>

#include "churn.h"

#define THREADS 4
static void *libraries[64];
static pthread_barrier_t loaded;

static void *use_every_library(void *unused) {
    churn_for(1);
    pthread_barrier_wait(&loaded);
    for (size_t at = 0; at < COUNT(libraries); at++) {
        int (*count_calls)(void) = dlsym(libraries[at], "count_calls");
        CHECK(count_calls() == 1 && count_calls() == 2);
    }
    churn_for(1);
    return unused;
}

/* The loader knows a library by its inode, so each one needs a file of its own. */
static void *load_copy(const char *original, size_t number) {
    char name[32];
    snprintf(name, sizeof name, "./%zu.so", number);
    int from = open(original, O_RDONLY), to = creat(name, 0700);
    CHECK(sendfile(to, from, NULL, MIB) > 0 && close(from) == 0 && close(to) == 0);
    void *library = dlopen(name, RTLD_NOW);
    CHECK(library != NULL && unlink(name) == 0);
    return library;
}

int main(int argc, char **argv) {
    pthread_t threads[THREADS];
    CHECK(argc == 2 && pthread_barrier_init(&loaded, NULL, THREADS + 1) == 0);
    warm_up();
    for (int at = 0; at < THREADS; at++) CHECK(pthread_create(&threads[at], NULL, use_every_library, NULL) == 0);
    for (size_t at = 0; at < COUNT(libraries); at++) libraries[at] = load_copy(argv[1], at);
    pthread_barrier_wait(&loaded);
    for (int at = 0; at < THREADS; at++) CHECK(pthread_join(threads[at], NULL) == 0);
    for (size_t at = 0; at < COUNT(libraries); at++) CHECK(dlclose(libraries[at]) == 0);
    churn_for(2);
}
