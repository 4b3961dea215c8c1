/* Executable memory takes the place of a vast mapping, and is interleaved. Prints whether huge pages are forbidden there. */
#include "interleave.h"
#include "untouched.h"

static void shape(size_t total) {
    char *vast = reserve(total), line[512];
    use_the_start(vast);
    REQUIRE(!munmap(vast, total));
    char *memory = map_with(vast, 4 * BLOCK, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE);
    REQUIRE(!interleave_range(memory, 4 * BLOCK));
    FILE *file = fopen("/proc/self/smaps", "r");
    REQUIRE(file);
    for (size_t start, end, is_inside = 0; fgets(line, sizeof line, file);) {
        if (sscanf(line, "%zx-%zx", &start, &end) == 2) is_inside = start <= (size_t)memory && (size_t)memory < end;
        if (is_inside && !strncmp(line, "VmFlags:", 8)) printf("allowed %d\n", !strstr(line, " nh"));
    }
}
