/* Preloaded after the shim, this library is initialised before it. */
#include "../first_call.h"

__attribute__((constructor)) static void early(int argc, char **argv) { first_call(argc, argv); }
