/* Dense: an array in .bss, in a program that never calls the allocator. */
#include "shape.h"

static char array[300 * MIB];

static void shape(size_t total) { fill(array, total); }
