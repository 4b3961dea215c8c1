/* Holds many blocks whose sizes the shim would like to round up. With no arguments it prints what it needed.
 * Arguments: the limit, "v" or "d"; its value in bytes; and when to set it: "exec", "main" or "warm". */
#include "hazard.h"

static void lower_limit(char **argv) {
    rlim_t bytes = strtoull(argv[2], NULL, 10);
    CHECK(setrlimit(*argv[1] == 'v' ? RLIMIT_AS : RLIMIT_DATA, &(struct rlimit){bytes, bytes}) == 0);
}

int main(int argc, char **argv) {
    const char *when = argc == 4 ? argv[3] : "";
    if (strcmp(when, "exec") == 0 || strcmp(when, "main") == 0) lower_limit(argv);
    if (strcmp(when, "exec") == 0) CHECK(execl(argv[0], argv[0], "limited", NULL) == 0);
    warm_up();
    if (strcmp(when, "warm") == 0) lower_limit(argv);
    for (int round = 0; round < 12; round++) {
        fill(malloc(2 * MIB + 64 * KIB), MIB, 1);
        fill(realloc(malloc(300 * KIB), 4 * MIB + 64 * KIB), PAGE, 1);
        fill(map(2 * MIB + 64 * KIB), PAGE, 1);
        fill(map(1088 * KIB), 1088 * KIB, 1);
    }
    if (argc == 1) printf("%zu %zu\n", status_bytes("VmPeak:"), status_bytes("VmData:"));
}
