/* Makes a seeded sequence of calls and prints each result, errno and checksum. Arguments: the seed, the number of
 * steps, and optionally "no-thp" to set PR_SET_THP_DISABLE. Figures that may differ a little from stock's go to the
 * file that FIGURES names: a line of mappings, anonymous, huge and pooled bytes every 100 steps. */
#include <sys/prctl.h>

#include "tasks.h"

static void write_figures(const char *path) {
    const char *rollup = "/proc/self/smaps_rollup";
    int file = open(path, O_WRONLY | O_APPEND);
    size_t anonymous = number_in(rollup, "Anonymous:") * KIB, huge = number_in(rollup, "AnonHugePages:") * KIB;
    size_t pooled = number_in(rollup, "Private_Hugetlb:") * KIB;
    CHECK(dprintf(file, "%zu %zu %zu %zu\n", count_mappings(), anonymous, huge, pooled) > 0 && close(file) == 0);
}

int main(int argc, char **argv) {
    CHECK(argc == 3 || (argc == 4 && strcmp(argv[3], "no-thp") == 0 && prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0));
    uint64_t seed = strtoull(argv[1], NULL, 10);
    const char *figures = getenv("FIGURES");
    seed_with(seed);
    transcript = stdout;
    /* Even seeds start with the shim asleep, so that it wakes among live mappings. */
    if (seed % 2) warm_up();
    for (int step = 1, steps = atoi(argv[2]); step <= steps; step++) {
        NOTE("step %d\n", step);
        if (step % 1000 == 150) step_growth();
        else if (step % 1500 == 350) step_threads();
        else if (step % 2000 == 550) step_fork();
        else step_memory();
        if (step % 100 != 0) continue;
        NOTE("%zu bytes are locked\n", status_bytes("VmLck:"));
        if (figures != NULL) write_figures(figures);
    }
    unmap_mappings();
    free_blocks();
    end_bursts();
}
