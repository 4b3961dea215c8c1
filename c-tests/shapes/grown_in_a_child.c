/* Sparse: a child grows a vast block of which only the start is in use. A copy would make all of it resident. */
#include "shape.h"

static void shape(size_t total) {
    size_t size = (size_t)6 << 30;
    char *block = malloc(size);
    if (!block) skip("the host does not overcommit");
    fill(block, total);
    pid_t child = fork();
    if (child == 0) {
        REQUIRE(realloc(block, size + size / 8));
        return;
    }
    int status;
    REQUIRE(wait(&status) == child && status == 0);
    exit(0);
}
