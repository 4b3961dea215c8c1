/* Run set-group-ID, and linked against the library, since the loader would ignore LD_PRELOAD. */
#include <sys/auxv.h>

#include "hazard.h"

int main(void) {
    warm_up();
    printf("%lu\n", getauxval(AT_SECURE));
}
