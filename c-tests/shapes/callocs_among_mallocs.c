/* Sparse: the small blocks between the zeroed ones are enough to keep the heap padded. */
#include "callocs.h"

static void shape(size_t total) { sparse_callocs(total, 1800 * KIB, 1500 * KIB); }
