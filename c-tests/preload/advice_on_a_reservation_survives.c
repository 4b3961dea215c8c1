/* Advice about huge pages that is given before memory is committed is still there once it has been used. */
#include "hazard.h"

static bool has_flag(const char *address, const char *flag) {
    FILE *smaps = fopen("/proc/self/smaps", "r");
    CHECK(smaps != NULL);
    bool is_inside = false, has = false;
    for (char line[512]; fgets(line, sizeof line, smaps) != NULL;) {
        uintptr_t start, end;
        if (sscanf(line, "%lx-%lx ", &start, &end) == 2) is_inside = start <= (uintptr_t)address && (uintptr_t)address < end;
        has |= is_inside && strncmp(line, "VmFlags:", 8) == 0 && strstr(line, flag) != NULL;
    }
    fclose(smaps);
    return has;
}

int main(void) {
    warm_up();
    char *reserved = map_with(NULL, 64 * MIB, PROT_NONE, ANONYMOUS);
    if (madvise(reserved, 64 * MIB, MADV_HUGEPAGE) != 0) skip("this kernel has no huge pages");
    CHECK(mprotect(reserved, 24 * MIB, READ_WRITE) == 0);
    fill(reserved, 24 * MIB, 1);
    CHECK(has_flag(reserved + 8 * MIB, " hg") && has_flag(reserved + 48 * MIB, " hg"));
}
