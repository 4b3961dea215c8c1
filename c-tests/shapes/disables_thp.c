/* The program turns huge pages off for itself as it starts, as Ruby does, and uses memory densely. */
#include <sys/prctl.h>

#include "shape.h"

static void shape(size_t total) {
    REQUIRE(!prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
    heap_and_mapping(total);
}
