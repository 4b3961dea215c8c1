/* A copy would hold both blocks at once, so it shows in the peak of resident memory. */
#include "hazard.h"

#define SIZE (512 * MIB)

int main(void) {
    wake();
    char *block = fill(malloc(SIZE), SIZE, 1);
    size_t before = status_bytes("VmHWM:");
    block = realloc(block, 2 * SIZE);
    CHECK(block != NULL && holds(block, SIZE, 1));
    CHECK(status_bytes("VmHWM:") < before + SIZE / 8);
}
