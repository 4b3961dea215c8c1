/* Prints what `warm_up` achieved. The other programs mean little unless it wakes the shim and starts the watcher. */
#include "hazard.h"

int main(void) {
    warm_up();
    printf("%zu %zu\n", number_in("/proc/self/status", "Threads:"),
           number_in("/proc/self/smaps_rollup", "AnonHugePages:"));
}
