/* Sparse: a byte in each block of one large mapping. It prints the peak, and the page frames held a second later. */
#include "held.h"

static void shape(size_t total) {
    char *memory = map(total);
    touch_each_block(memory, total);
    printf("peak %zu\n", sum_of("/proc/self/status", "VmHWM:") * KIB);
    sleep(1);
    print_held(memory, memory + total);
}
