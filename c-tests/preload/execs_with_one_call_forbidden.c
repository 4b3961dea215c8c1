/* The filter kills one call that is not among the shim's basic ones. Arguments: its number, and the next program. */
#include "filter.h"

int main(int argc, char **argv) {
    CHECK(argc > 2);
    forbid_only(atoi(argv[1]));
    CHECK(execv(argv[2], argv + 2) == 0);
}
