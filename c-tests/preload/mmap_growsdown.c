/* A MAP_GROWSDOWN mapping keeps its flag, which PROT_GROWSDOWN needs, and grows when touched below its start. */
#include "hazard.h"

int main(void) {
    warm_up();
    EACH_SIZE(size) {
        char *stack = fill(map_with(NULL, size, READ_WRITE, ANONYMOUS | MAP_GROWSDOWN), size, 1);
        CHECK(mprotect(stack + size - PAGE, PAGE, PROT_READ | PROT_GROWSDOWN) == 0 &&
              protection_of(stack) == PROT_READ);

        char *space = map_with(NULL, 32 * MIB, PROT_NONE, ANONYMOUS);
        CHECK(munmap(space, 32 * MIB) == 0);
        stack = map_with(space + 16 * MIB, size, READ_WRITE, ANONYMOUS | MAP_GROWSDOWN);
        CHECK(holds(fill(stack - PAGE, size + PAGE, 2), size + PAGE, 2));
    }
}
