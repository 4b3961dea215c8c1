/* The kernel allows about 65,000 mappings, so 100,000 fit only while neighbours keep merging. */
#include "hazard.h"

static char *mappings[100000];

static size_t size_of(size_t index) { return index % 2000 == 0 ? 2 * MIB + PAGE : PAGE; }

int main(void) {
    warm_up();
    for (size_t at = 0; at < COUNT(mappings); at++) {
        mappings[at] = map(size_of(at));
        if (at < 4000 || at % 64 == 0) *mappings[at] = 1;
    }
    CHECK(count_mappings() < 1000);
    for (size_t at = 0; at < COUNT(mappings); at++) CHECK(munmap(mappings[at], size_of(at)) == 0);
    CHECK(count_mappings() < 200);
}
