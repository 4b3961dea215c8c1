/* Runs a command as on a kernel before 6.1, where MADV_COLLAPSE fails with EINVAL. */
#include "refuse_advice.h"

enum { COLLAPSE = 25 };

int main(int argc, char **argv) { return run_without(COLLAPSE, EINVAL, argc, argv); }
