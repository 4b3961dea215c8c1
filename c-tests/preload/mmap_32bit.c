/* MAP_32BIT stays in the first 2 GiB. */
#include "hazard.h"

int main(void) {
#ifdef MAP_32BIT
    warm_up();
    EACH_SIZE(size)
        CHECK((uintptr_t)fill(map_with(NULL, size, READ_WRITE, ANONYMOUS | MAP_32BIT), size, 1) + size <= 2048 * MIB);
#else
    skip("this architecture has no MAP_32BIT");
#endif
}
