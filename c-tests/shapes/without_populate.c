/* Runs a command as on a kernel before 5.14, where MADV_POPULATE_WRITE fails with EINVAL. */
#include "refuse_advice.h"

enum { POPULATE_WRITE = 23 };

int main(int argc, char **argv) { return run_without(POPULATE_WRITE, EINVAL, argc, argv); }
