/* While one thread only allocates, another has the descriptor table to itself. Argument: how it takes the lowest
 * free number, "dup2" or "open". */
#include "hazard.h"

static bool by_dup2, stop;
static int log_file, lowest;

static void *use_the_lowest_descriptor(void *unused) {
    while (!__atomic_load_n(&stop, __ATOMIC_RELAXED)) {
        CHECK((by_dup2 ? dup2(log_file, lowest) : open("/dev/null", O_WRONLY)) == lowest);
        CHECK(write(lowest, "line\n", 5) == 5);
        CHECK(close(lowest) == 0);
    }
    return unused;
}

int main(int argc, char **argv) {
    pthread_t thread;
    by_dup2 = strcmp(argv[argc - 1], "dup2") == 0;
    lowest = open("/dev/null", O_WRONLY);
    CHECK((log_file = dup(lowest)) > lowest && close(lowest) == 0);
    CHECK(pthread_create(&thread, NULL, use_the_lowest_descriptor, NULL) == 0);
    warm_up();
    grow(128 * MIB);
    __atomic_store_n(&stop, true, __ATOMIC_RELAXED);
    CHECK(pthread_join(thread, NULL) == 0);
}
