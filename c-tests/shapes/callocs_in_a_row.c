/* Sparse: the small blocks between the zeroed ones are too few to prove anything of their neighbours. */
#include "callocs.h"

static void shape(size_t total) { sparse_callocs(total, MIB, 200 * KIB); }
