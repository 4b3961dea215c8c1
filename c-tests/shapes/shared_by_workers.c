/* Dense: shared anonymous memory that a forked child fills, and that the parent never touches. */
#include "shape.h"

static void shape(size_t total) {
    char *memory = map_with(NULL, total, PROT_READ | PROT_WRITE, MAP_SHARED);
    if (fork() == 0) _exit(!fill(memory, total));
    int status;
    REQUIRE(wait(&status) > 0 && status == 0);
}
