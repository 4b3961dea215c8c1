/* Prints how the main heap grows once it is past the floor. */
#include "shape.h"

static void shape(size_t total) {
    small_mallocs(total);
    char *end = sbrk(0);
    while (sbrk(0) == end) small_mallocs(KIB);
    /* The chunk that made it grow may end just short of the boundary. The next one crosses it. */
    small_mallocs(KIB);
    printf("past_boundary %zu\nstep %td\n", (uintptr_t)sbrk(0) % BLOCK, (char *)sbrk(0) - end);
}
