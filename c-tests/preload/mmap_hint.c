/* A hint at free space is taken, aligned or not; a hint at used space harms nothing. */
#include "hazard.h"

int main(void) {
    warm_up();
    EACH_SIZE(size) {
        char *space = map_with(NULL, 32 * MIB, PROT_NONE, ANONYMOUS), *hint = space + 8 * MIB + 3 * PAGE;
        CHECK(munmap(space, 32 * MIB) == 0);
        CHECK(fill(map_with(hint, size, READ_WRITE, ANONYMOUS), size, 1) == hint);
        CHECK(is_unmapped(hint - PAGE, PAGE) && is_unmapped(hint + size, PAGE));
        CHECK(fill(map_with(hint, size, READ_WRITE, ANONYMOUS), size, 2) != hint && holds(hint, size, 1));
    }
}
