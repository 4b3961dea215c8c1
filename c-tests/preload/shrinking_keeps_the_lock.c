/* What is left of a locked block stays locked when `realloc` or `mremap` makes it smaller or moves it. */
#include "hazard.h"

static bool is_locked(char *byte) { return msync((void *)((uintptr_t)byte & -PAGE), PAGE, MS_INVALIDATE) != 0; }

int main(void) {
    char *blocks[16];
    wake();
    for (size_t at = 0; at < COUNT(blocks); at++) blocks[at] = memset(malloc(3 * MIB), 1, 3 * MIB);
    char *mapping = memset(map(4 * MIB), 1, 4 * MIB), *target = map(MIB + PAGE);
    if (mlockall(MCL_CURRENT) != 0) skip("memory cannot be locked");
    for (size_t at = 0; at < COUNT(blocks); at += 2) CHECK(is_locked(realloc(blocks[at], MIB / 2)));
    CHECK(mremap(mapping, MIB + PAGE, MIB + PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, target) == target && is_locked(target));
}
