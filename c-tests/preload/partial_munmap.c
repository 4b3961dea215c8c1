/* Unmapping the head, the middle or the tail removes those pages and no others. An odd length counts whole pages. */
#include "hazard.h"

int main(void) {
    warm_up();
    EACH_SIZE(size)
        for (size_t part = 0; part < 3; part++) {
            size_t third = size / 3 & -PAGE, start = part * third, end = part == 2 ? size : start + third;
            char *mapping = fill(map(size - 100), size, 1);
            CHECK(munmap(mapping + start, end - start - 1) == 0 && is_unmapped(mapping + start, end - start));
            CHECK(holds(mapping, start, 1) && holds(mapping + end, size - end, 1));
            CHECK(munmap(mapping, size) == 0 && is_unmapped(mapping, size));
        }
}
