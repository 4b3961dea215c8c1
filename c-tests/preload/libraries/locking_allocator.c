/* The locking allocator as a preload. */
#include "../locking_allocator.h"
