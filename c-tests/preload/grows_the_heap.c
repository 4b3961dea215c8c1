/* Small allocations alone, which give the watcher nothing to watch. */
#include "hazard.h"

int main(void) {
    for (int count = 0; count < 100000; count++) {
        char *volatile memory = malloc(400);
        CHECK(memory);
        memset(memory, 1, 400);
    }
}
