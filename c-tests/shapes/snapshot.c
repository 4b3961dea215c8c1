/* Copy on write: the parent writes here and there while a child holds the old heap. */
#include "shape.h"

static void shape(size_t total) {
    char *memory = fill(malloc(total), total);
    small_mallocs(total / 4);
    int done[2];
    REQUIRE(!pipe(done));
    pid_t child = fork();
    if (child == 0) _exit(close(done[1]) || read(done[0], memory, 1));
    for (size_t offset = 0; offset < total; offset += 128 * KIB) memory[offset] = 1;
    small_mallocs(8 * MIB);
    usleep(300 * 1000);
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/smaps_rollup", child);
    printf("both %zu\n", smaps("Pss_Anon:") + sum_of(path, "Pss_Anon:") * KIB);
}
