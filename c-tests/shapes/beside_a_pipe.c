/* A large array is filled while a command that the program reads from is running. */
#include "shape.h"

static void shape(size_t total) {
    char *memory = malloc(total);
    FILE *command = popen("cat", "w");
    fill(memory, total);
    REQUIRE(pclose(command) == 0);
}
