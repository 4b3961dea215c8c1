/* MAP_POPULATE makes every page resident. */
#include "hazard.h"

int main(void) {
    warm_up();
    EACH_SIZE(size) {
        unsigned char resident[size / PAGE];
        char *mapping = map_with(NULL, size, READ_WRITE, ANONYMOUS | MAP_POPULATE);
        CHECK(mincore(mapping, size, resident) == 0);
        for (size_t page = 0; page < sizeof resident; page++) CHECK(resident[page] & 1);
        CHECK(holds(mapping, size, 0));
    }
}
