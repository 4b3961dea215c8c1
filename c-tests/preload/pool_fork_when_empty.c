/* Parent and child both write to all of their memory, while no page of the pool is left for copy-on-write. */
#include "pool.h"

#define SIZE (12 * MIB)

static char array[SIZE], *blocks[256];

static void *idle(void *nothing) {
    pause();
    return nothing;
}

static void rewrite(char **ranges, char mark) {
    drain_pool();
    for (; *ranges != NULL; ranges++) CHECK(holds(*ranges, SIZE, 1) && holds(fill(*ranges, SIZE, mark), SIZE, mark));
    check_heap(blocks, COUNT(blocks));
    for (size_t at = 0; at < COUNT(blocks); at++) fill(blocks[at], 64 * KIB, mark);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    char *ranges[] = {array, map(SIZE), malloc(3 * SIZE), NULL}, *how = argv[1];
    for (char **range = ranges; *range != NULL; range++) pooled(fill(*range, SIZE, 1), SIZE);
    fill_heap(blocks, COUNT(blocks));
    pooled(blocks[200], 0);

    pthread_t thread;
    /* libc starts a thread of its own for this. */
    struct sigevent on_thread = {.sigev_notify = SIGEV_THREAD};
    if (strcmp(how, "unprivileged") == 0) become_a_new_user();
    if (strcmp(how, "threads") == 0) CHECK(pthread_create(&thread, NULL, idle, NULL) == 0);
    if (strcmp(how, "timer") == 0) CHECK(timer_create(CLOCK_MONOTONIC, &on_thread, &(timer_t){0}) == 0);
    pooled(ranges[1], SIZE);

    drain_pool();
    bool is_raw = strcmp(how, "syscall") == 0;
    pid_t child = is_raw ? syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) : strcmp(how, "_Fork") == 0 ? _Fork() : fork();
    rewrite(ranges, child == 0 ? 2 : 3);
    if (child == 0) _exit(0);
    expect_success(child);
}
