/* Pages that are mapped afresh inside a large mapping merge with it again, wherever the program leaves their place. */
#include "hazard.h"

int main(void) {
    warm_up();
    const size_t size = 2048 * 4 * PAGE;
    char *mapping = fill(map(size), size, 1);
    for (char *page = mapping + PAGE; page < mapping + size; page += 4 * PAGE) {
        fill(map_with(page, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED), PAGE, 2);
        CHECK(munmap(page + 2 * PAGE, PAGE) == 0);
        fill(map_with(page + 2 * PAGE, PAGE, READ_WRITE, ANONYMOUS), PAGE, 3);
    }
    CHECK(count_mappings() < 200);
}
