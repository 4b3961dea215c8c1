/* MAP_FIXED replaces exactly its range. */
#include "hazard.h"

int main(void) {
    warm_up();
    EACH_SIZE(size) {
        size_t whole = size + 2 * PAGE;
        char *outer = fill(map(whole), whole, 1), *inner = outer + PAGE;
        CHECK(map_with(inner, size, READ_WRITE, ANONYMOUS | MAP_FIXED) == inner && holds(inner, size, 0));
        fill(inner, size, 2);
        CHECK(map_with(inner, size, PROT_NONE, ANONYMOUS | MAP_FIXED | MAP_NORESERVE) == inner);
        CHECK(protection_of(inner) == PROT_NONE && protection_of(inner + size - 1) == PROT_NONE);
        CHECK(holds(outer, PAGE, 1) && holds(inner + size, PAGE, 1));
    }
}
