/* A collector that stops threads by signal may stop one that holds an arena's lock. A thread that is growing that
 * arena must still take its signal, or the program hangs. `malloc_stats` stands in for the stopped holder, since it
 * writes to stderr with each arena locked. */
#include <semaphore.h>
#include <stdatomic.h>

#include "hazard.h"

static pthread_t grower;
static sem_t has_answered, may_end;
static atomic_bool has_grown;
static int stops;

static void answer(int signal) {
    (void)signal;
    sem_post(&has_answered);
}

static void *grow_own_arena(void *unused) {
    for (size_t used = 0; used < 48 * MIB; used += 32 * KIB) fill(malloc(32 * KIB), 32 * KIB, 1);
    has_grown = true;
    while (sem_wait(&may_end) != 0) {}
    return unused;
}

static ssize_t stop_the_grower(void *unused, const char *text, size_t size) {
    (void)unused;
    if (memmem(text, size, "Arena 1:", 8) != NULL) {
        CHECK(pthread_kill(grower, SIGUSR1) == 0 && sem_wait(&has_answered) == 0);
        stops++;
    }
    return size;
}

int main(void) {
    wake();
    CHECK(sem_init(&has_answered, 0, 0) == 0 && sem_init(&may_end, 0, 0) == 0 && signal(SIGUSR1, answer) != SIG_ERR);
    stderr = fopencookie(NULL, "w", (cookie_io_functions_t){.write = stop_the_grower});
    CHECK(stderr != NULL && setvbuf(stderr, NULL, _IONBF, 0) == 0);
    CHECK(pthread_create(&grower, NULL, grow_own_arena, NULL) == 0);
    for (bool is_last = false; !is_last; usleep(50)) {
        is_last = has_grown;
        malloc_stats();
    }
    CHECK(stops > 0 && sem_post(&may_end) == 0 && pthread_join(grower, NULL) == 0);
}
