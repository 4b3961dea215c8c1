/* Whether the program's MADV_COLLAPSE works or not, it must not make later faults huge. */
#include "hazard.h"

#define SIZE (256 * MIB)

int main(void) {
    need_small_pages_by_default();
    warm_up();
    char *sparse = map(SIZE);
    const char *policy = getenv("HUGESHIM");
    size_t before = status_bytes("VmRSS:");
    madvise(sparse, SIZE, COLLAPSE);
    syscall(SYS_madvise, sparse, SIZE, COLLAPSE);
    for (size_t at = 0; at < SIZE; at += 2 * MIB) sparse[at] = 1;
    CHECK((policy != NULL && strcmp(policy, "always") == 0) || status_bytes("VmRSS:") < before + SIZE / 4);
}
