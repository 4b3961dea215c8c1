/* Dense: the heap, mappings of one block and small mappings grow by turns, as in a compiler. The calls are counted. */
#include "../preload/wrappers/counting.h"
#include "shape.h"

static void shape(size_t total) {
    toggle_counting();
    for (size_t used = 0; used < total; used += 3 * BLOCK) {
        small_mallocs(BLOCK);
        fill(map(BLOCK), BLOCK);
        for (int piece = 0; piece < 8; piece++) fill(map(BLOCK / 8), BLOCK / 8);
    }
    toggle_counting();
}
