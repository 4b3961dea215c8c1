/* A large array is filled after the program has run commands, with no further call. */
#include "shape.h"

static void shape(size_t total) {
    char *memory = malloc(total);
    for (int i = 0; i < 12; i++) REQUIRE(system("") == 0);
    fill(memory, total);
}
