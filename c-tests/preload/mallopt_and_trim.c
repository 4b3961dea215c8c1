/* The program's own tuning of glibc's heap takes effect. */
#include "churn.h"

int main(void) {
    char *blocks[256];
    warm_up();
    CHECK(mallopt(M_MMAP_THRESHOLD, 256 * KIB) == 1 && mallopt(M_TRIM_THRESHOLD, 1024 * MIB) == 1);
    churn_for(2);
    for (size_t at = 0; at < COUNT(blocks); at++) blocks[at] = fill(malloc(64 * KIB), 64 * KIB, 1);
    char *top = sbrk(0);
    for (size_t at = 0; at < COUNT(blocks); at++) free(blocks[at]);
    CHECK(sbrk(0) == top);
    CHECK(malloc_trim(0) == 1 && (char *)sbrk(0) < top - 12 * MIB);

    char *mapped = fill(malloc(MIB), MIB, 1), *page = (char *)((uintptr_t)mapped & -PAGE);
    free(mapped);
    CHECK(is_unmapped(page, MIB));
    SHOW(mallopt(M_MMAP_THRESHOLD, 1024 * MIB) == 0);
}
