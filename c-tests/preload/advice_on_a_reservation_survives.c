/* Advice about huge pages that is given before memory is committed is still there once it has been used. */
#include "hazard.h"
#include "vm_flags.h"

int main(void) {
    warm_up();
    char *reserved = map_with(NULL, 64 * MIB, PROT_NONE, ANONYMOUS);
    if (madvise(reserved, 64 * MIB, MADV_HUGEPAGE) != 0) skip("this kernel has no huge pages");
    CHECK(mprotect(reserved, 24 * MIB, READ_WRITE) == 0);
    fill(reserved, 24 * MIB, 1);
    CHECK(has_flag(reserved + 8 * MIB, " hg") && has_flag(reserved + 48 * MIB, " hg"));
}
