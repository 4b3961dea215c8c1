/* Every form of mremap. Growing fails with EFAULT if the shim's advice has split the mapping. */
#include "hazard.h"

static void in_place(size_t size) {
    char *mapping = fill(map(2 * size), 2 * size, 1);
    CHECK(mremap(mapping, size, 2 * size, 0) == MAP_FAILED && errno == ENOMEM);
    CHECK(mremap(mapping, 2 * size, size, 0) == mapping && is_unmapped(mapping + size, size));
    CHECK(mremap(mapping, size, 2 * size, 0) == mapping && holds(mapping, size, 1) && holds(mapping + size, size, 0));
    CHECK(munmap(mapping, 2 * size) == 0);
}

static void moving(size_t size) {
    char *mapping = fill(map(size), size, 1);
    for (size_t now = size; now < 3 * size; now += size) {
        mapping = mremap(mapping, now, now + size, MREMAP_MAYMOVE);
        CHECK(mapping != MAP_FAILED && holds(mapping, now, 1) && holds(mapping + now, size, 0));
        fill(mapping + now, size, 1);
    }
    char *middle = mremap(mapping + size, size, 2 * size, MREMAP_MAYMOVE);
    CHECK(middle != MAP_FAILED && holds(middle, size, 1) && is_unmapped(mapping + size, size));
    CHECK(holds(mapping, size, 1) && holds(mapping + 2 * size, size, 1));
}

static void to_a_fixed_address(size_t size) {
    char *from = fill(map(size), size, 1), *to = fill(map(size + PAGE), size + PAGE, 2) + PAGE;
    CHECK(SHOW(mremap(from, size, size, MREMAP_FIXED, to) == MAP_FAILED));
    CHECK(SHOW(mremap(from, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, from + PAGE) == MAP_FAILED));
    CHECK(mremap(from, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to);
    CHECK(holds(to, size, 1) && holds(to - PAGE, PAGE, 2) && is_unmapped(from, size));
    CHECK(SHOW(mremap(from, size, 2 * size, MREMAP_MAYMOVE) == MAP_FAILED));
}

static void keeping_the_source(size_t size) {
    char *from = fill(map(size), size, 1), *to;
    if (!SHOW((to = mremap(from, size, size, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL)) == MAP_FAILED))
        CHECK(holds(to, size, 1) && holds(from, size, 0));
}

static void aliasing_shared_memory(size_t size) {
    char *shared = fill(map_with(NULL, size, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS), size, 1);
    fill(mremap(shared, 0, size, MREMAP_MAYMOVE), size, 2);
    CHECK(holds(shared, size, 2));
}

int main(void) {
    warm_up();
    EACH_SIZE(size) {
        in_place(size);
        moving(size);
        to_a_fixed_address(size);
        keeping_the_source(size);
        aliasing_shared_memory(size);
    }
}
