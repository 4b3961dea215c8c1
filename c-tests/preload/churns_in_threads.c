/* Plain work in three threads, for running beside other preloads. */
#include "churn.h"

int main(void) {
    char *block = warm_up();
    start_churners();
    churn_for(6);
    stop_churners();
    CHECK(holds(block, PROBATION, 0));
}
