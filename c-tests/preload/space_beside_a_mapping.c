/* The space beside a small mapping is the program's to take, even if the shim meant to pack more into it.
 * Argument: how to take it, "noreplace", "hint", "fixed" or "mremap". */
#include "hazard.h"

#define SIZE (192 * KIB)
static char *mappings[128];
static size_t count;

static char *map_another(void) {
    char *mapping = map(SIZE);
    CHECK(holds(mapping, SIZE, 0));
    return mappings[count++] = fill(mapping, SIZE, 1);
}

int main(int argc, char **argv) {
    const char *how = argv[argc - 1];
    char *page = map(PAGE);
    wake();
    /* Two mappings that came out side by side show the direction in which the next one would be placed. */
    char *previous, *last = map_another();
    do previous = last, last = map_another();
    while (count < 40 || (size_t)labs(last - previous) != SIZE);
    char *beside = last < previous ? last - PAGE : last + SIZE, *taken;

    if (strcmp(how, "mremap") == 0) taken = mremap(page, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, beside);
    else if (strcmp(how, "fixed") == 0) taken = map_with(beside, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED);
    else if (strcmp(how, "hint") == 0) taken = map_with(beside, PAGE, READ_WRITE, ANONYMOUS);
    else taken = map_with(beside, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED_NOREPLACE);
    CHECK(taken == beside);

    fill(taken, PAGE, 2);
    for (int more = 0; more < 24; more++) map_another();
    CHECK(holds(taken, PAGE, 2));
    for (size_t at = 0; at < count; at++) CHECK(holds(mappings[at], SIZE, 1));
}
