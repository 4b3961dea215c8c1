/* For LeakSanitizer: blocks that nothing points to. Their trace must still name the function that made them. */
#include "hazard.h"

__attribute__((noinline)) static void planted(void) {
    for (int block = 0; block < 4; block++) fill(malloc(3 * MIB), 3 * MIB, 1);
}

int main(void) {
    warm_up();
    planted();
}
