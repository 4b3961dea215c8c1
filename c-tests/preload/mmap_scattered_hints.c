/* Hints all over the address space are taken, unless the request leaves room to align itself anywhere. */
#include "hazard.h"

int main(void) {
    warm_up();
    for (size_t at = 0; at < 64; at++) {
        char *hint = (char *)((1 + at % 2 * 16 + at / 2 % 8) << 32) + at * 4 * MIB;
        CHECK(map_with(hint, 256 * KIB, PROT_NONE, ANONYMOUS) == hint);
        CHECK(map_with(hint + 2 * MIB, PAGE, PROT_NONE, ANONYMOUS) == hint + 2 * MIB);
        CHECK(map_with(hint + MIB, 512 * KIB - PAGE, PROT_NONE, ANONYMOUS | MAP_FIXED_NOREPLACE) == hint + MIB);
    }
}
