/* posix_spawn and system clone and exec inside the C library, where the shim sees neither. */
#include <spawn.h>

#include "churn.h"

int main(int argc, char **argv) {
    if (argc > 1) return 0;
    warm_up();
    start_churners();
    for (int round = 0; round < 20; round++) {
        pid_t child;
        CHECK(posix_spawn(&child, argv[0], NULL, NULL, (char *[]){argv[0], "child", NULL}, environ) == 0);
        expect_success(child);
    }
    CHECK(system("exit 3") == 3 << 8);
    stop_churners();
}
