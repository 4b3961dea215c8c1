/* Plain single-threaded work, for running beside other preloads and inside sandboxes. */
#include "churn.h"

int main(void) {
    char *block = warm_up();
    churn_for(6);
    CHECK(holds(block, PROBATION, 0) && write(1, "done\n", 5) == 5);
}
