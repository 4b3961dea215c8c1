/* Executable memory takes the place of a vast mapping, and is interleaved. Prints whether huge pages are forbidden there. */
#include "interleave.h"
#include "untouched.h"
#include "vm_flags.h"

static void shape(size_t total) {
    char *vast = reserve(total);
    use_the_start(vast);
    REQUIRE(!munmap(vast, total));
    char *memory = map_with(vast, 4 * BLOCK, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE);
    REQUIRE(!interleave_range(memory, 4 * BLOCK));
    printf("allowed %d\n", has_flag(memory, " ex") && !has_flag(memory, " nh"));
}
