/* An unprivileged program that is already at work hides from debuggers, and then uses memory densely. */
#include <sys/prctl.h>

#include "shape.h"

static void shape(size_t total) {
    if (geteuid() == 0) drop_root();
    REQUIRE(!prctl(PR_SET_DUMPABLE, 1));
    small_mallocs(8 * MIB);
    REQUIRE(!prctl(PR_SET_DUMPABLE, 0));
    heap_and_mapping(total);
    REQUIRE(prctl(PR_GET_DUMPABLE) == 0);
}
