/* A copy would hold both blocks at once, so it shows in the peak of resident memory. */
#include "hazard.h"

/* glibc copies once when the block leaves the heap, and huge pages round up both ends. */
#define ALLOWANCE (12 * MIB)

int main(void) {
    wake();
    size_t before = status_bytes("VmHWM:");
    uint64_t *words = NULL;
    for (size_t count = 1; count <= 64 * MIB / 8; count++) {
        CHECK((words = realloc(words, count * 8)) != NULL);
        words[count - 1] = count;
        if (count * 8 % MIB == 0) CHECK(status_bytes("VmHWM:") < before + count * 8 + ALLOWANCE);
    }
    for (size_t at = 0; at < 64 * MIB / 8; at++) CHECK(words[at] == at + 1);
}
