/* Committing part of a reservation opens that part and no more. */
#include "hazard.h"

int main(void) {
    warm_up();
    char *next = map_with(NULL, 64 * MIB, PROT_NONE, ANONYMOUS | MAP_NORESERVE) + PAGE;
    EACH_SIZE(size) {
        CHECK(mprotect(next, size, READ_WRITE) == 0 && holds(next, size, 0));
        fill(next, size, 1);
        CHECK(protection_of(next - 1) == PROT_NONE && protection_of(next + size) == PROT_NONE);
        CHECK(mprotect(next, size, PROT_NONE) == 0 && protection_of(next) == PROT_NONE);
        CHECK(mprotect(next, size, PROT_READ) == 0 && protection_of(next) == PROT_READ && holds(next, size, 1));
        next += size + PAGE;
    }
}
