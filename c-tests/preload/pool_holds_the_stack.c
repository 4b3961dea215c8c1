/* A coroutine's stack leaves the pool during a call that is made on that stack. */
#include <ucontext.h>

#include "pool.h"

#define SIZE (8 * MIB)

static char *stack;

static void protect_nearby(void) { CHECK(mprotect(stack + SIZE - MIB, PAGE, PROT_NONE) == 0); }

static void start_child(void) {
    pid_t child = fork();
    if (child == 0) _exit(0);
    expect_success(child);
}

static void *run_coroutines(void *nothing) {
    void (*const routines[])(void) = {protect_nearby, start_child};
    for (volatile size_t at = 0; at < COUNT(routines); at++) {
        ucontext_t here, there;
        CHECK(getcontext(&there) == 0);
        there.uc_stack = (stack_t){.ss_sp = stack = pooled(map(SIZE), SIZE), .ss_size = SIZE}, there.uc_link = &here;
        makecontext(&there, routines[at], 0);
        CHECK(swapcontext(&here, &there) == 0 && page_size_at(stack + SIZE - 1) == PAGE);
    }
    return nothing;
}

int main(void) {
    pthread_t thread;
    run_coroutines(NULL);
    CHECK(pthread_create(&thread, NULL, run_coroutines, NULL) == 0 && pthread_join(thread, NULL) == 0);
}
