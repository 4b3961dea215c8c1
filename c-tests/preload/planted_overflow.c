/* For AddressSanitizer: a write past the end of a block whose size the shim would round up. */
#include "hazard.h"

__attribute__((noinline)) static char *planted(size_t size) { return fill(malloc(size), size, 1); }

int main(void) {
    warm_up();
    volatile size_t size = 3 * MIB;
    ((volatile char *)planted(size))[size] = 1;
}
