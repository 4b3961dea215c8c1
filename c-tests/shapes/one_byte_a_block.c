/* Sparse: a byte in each block of one large mapping. It prints the peak, and the page frames held a second later. */
#include <sched.h>

#include "held.h"

static void shape(size_t total) {
    char *memory = map(total);
    /* The yield lets a watcher that shares the core run when it is due, whatever the scheduler's slice. */
    for (size_t offset = 0; offset < total; offset += BLOCK) memory[offset] = 1, sched_yield();
    printf("peak %zu\n", sum_of("/proc/self/status", "VmHWM:") * KIB);
    sleep(1);
    print_held(memory, memory + total);
}
