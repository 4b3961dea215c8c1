/* MAP_FIXED_NOREPLACE fails on the program's mappings, and succeeds where it has unmapped one. */
#include "hazard.h"

int main(void) {
    warm_up();
    EACH_SIZE(size) {
        char *mapping = fill(map(size), size, 1);
        CHECK(mmap(mapping, size, READ_WRITE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == MAP_FAILED && errno == EEXIST);
        CHECK(holds(mapping, size, 1) && munmap(mapping, size) == 0);
        CHECK(map_with(mapping, size, READ_WRITE, ANONYMOUS | MAP_FIXED_NOREPLACE) == mapping);
        CHECK(holds(mapping, size, 0));
    }
}
