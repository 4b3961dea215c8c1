/* mlockall counts all that is mapped. A limit that leaves stock 640 KiB must also hold the library and its padding. */
#include "hazard.h"

int main(int argc, char **argv) {
    for (int block = 0; block < 3600; block++) fill(malloc(1000), 1000, 1);
    if (argc == 1) return printf("%zu\n", status_bytes("VmSize:") + 640 * KIB) < 0;
    rlim_t limit = strtoul(argv[1], NULL, 10);
    if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){limit, limit}) != 0) skip("RLIMIT_MEMLOCK is too low");
    if (geteuid() == 0) become_a_new_user();
    CHECK(mlockall(MCL_CURRENT) == 0);
}
