/* Dense: a heap in which a third of the pages are cleared and stay empty, as a linker's hash tables do. */
#include "shape.h"

static void shape(size_t total) {
    for (size_t used = 0; used < total; used += 96 * KIB) {
        small_mallocs(64 * KIB);
        explicit_bzero(fill(malloc(32 * KIB), 1), 32 * KIB);
    }
}
