/* The heap grows densely. "ahead" is the most that was ever resident just past the last allocation. */
#include "shape.h"

static void shape(size_t total) {
    size_t page = getpagesize(), most = 0;
    for (size_t used = 0; used < total; used += 40 * 1000) {
        char *last = NULL;
        for (int i = 0; i < 40; i++) last = fill(malloc(1000), 1000);
        /* glibc itself writes the header that follows. */
        char *next = (char *)(((uintptr_t)last + 1000 + 2 * page) & -page), *at = next;
        for (unsigned char state; at < (char *)sbrk(0) && !mincore(at, page, &state) && state & 1;) at += page;
        if ((size_t)(at - next) > most) most = at - next;
    }
    printf("ahead %zu\n", most);
}
