// Copies between two large blocks that are already faulted in, often enough for the copying to dominate.
#include <stdlib.h>
#include <string.h>

enum { BYTES = 64 << 20, COPIES = 30 };

int main(void) {
    char *from = malloc(BYTES), *to = malloc(BYTES);
    if (!from || !to) return 1;
    memset(from, 1, BYTES);
    memset(to, 2, BYTES);
    for (int copy = 0; copy < COPIES; copy++) memcpy(to, from, BYTES);
    return to[BYTES - 1] != 1;
}
