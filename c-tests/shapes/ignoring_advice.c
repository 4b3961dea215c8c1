/* Runs a command in THP mode madvise as if in mode never: MADV_HUGEPAGE succeeds to no effect, and a collapse works. */
#include <sys/mman.h>

#include "refuse_advice.h"

int main(int argc, char **argv) { return run_without(MADV_HUGEPAGE, 0, argc, argv); }
