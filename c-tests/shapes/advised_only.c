/* The program allows huge pages only where they are advised, as Linux 6.18 lets it, and uses memory densely. */
#include <sys/prctl.h>

#include "shape.h"

enum { EXCEPT_ADVISED = 2 };

static void shape(size_t total) {
    if (prctl(PR_SET_THP_DISABLE, 1, EXCEPT_ADVISED, 0, 0)) skip("this kernel has no PR_THP_DISABLE_EXCEPT_ADVISED");
    heap_and_mapping(total);
}
