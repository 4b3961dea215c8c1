/* MAP_LOCKED locks exactly the mapping. */
#include "hazard.h"

int main(void) {
    warm_up();
    EACH_SIZE(size) {
        char *mapping;
        if (SHOW((mapping = mmap(NULL, size, READ_WRITE, ANONYMOUS | MAP_LOCKED, -1, 0)) == MAP_FAILED)) continue;
        CHECK(status_bytes("VmLck:") == size);
        CHECK(munmap(mapping, size) == 0 && status_bytes("VmLck:") == 0);
    }
}
