/* A file server takes on a user's ID for each request, beside a large sparse mapping. The calls are counted. */
#include "../preload/wrappers/counting.h"
#include "shape.h"

static void shape(size_t total) {
    if (geteuid() != 0) skip("changing IDs needs root");
    small_mallocs(12 * MIB);
    touch_each_block(map(total), total);
    toggle_counting();
    for (int request = 0; request < 200; request++) REQUIRE(!seteuid(65534) && !seteuid(0));
    toggle_counting();
}
