/* Naming `_r_debug` gives the executable its own copy of it, and that is the copy that the shim then finds. */
#include <link.h>

#include "churn.h"

int main(void) {
    warm_up();
    churn_for(1);
    printf("%d\n", _r_debug.r_version);
}
