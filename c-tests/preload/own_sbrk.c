/* The program moves the break itself, between glibc's own moves. */
#include "churn.h"

int main(void) {
    char *own[12];
    size_t size = 700 * KIB + 16;
    warm_up();
    for (size_t at = 0; at < COUNT(own); at++) {
        own[at] = fill(sbrk(size), size, at);
        for (int block = 0; block < 20; block++) fill(malloc(60 * KIB), 60 * KIB, -1);
        churn_for(1);
    }
    malloc_trim(0);
    for (size_t at = 0; at < COUNT(own); at++) CHECK(holds(own[at], size, at));

    /* Only the malloc family may move the break. */
    char *top = fill(sbrk(4 * MIB), 4 * MIB, 1);
    EACH_SIZE(mapped) fill(map(mapped), mapped, 1);
    CHECK(sbrk(-4 * (intptr_t)MIB) == top + 4 * MIB && sbrk(0) == top);
    churn_for(2);
}
