/* A planted bug, in a program whose own default options hide the library's. */
#include <stdlib.h>

const char *__asan_default_options(void) { return "detect_leaks=0"; }

int main(void) {
    char *volatile block = malloc(8);
    free(block);
    return block[0];
}
