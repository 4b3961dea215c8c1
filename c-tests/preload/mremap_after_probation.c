/* A half-used mapping still grows after the watcher has had time to promote the used half. */
#include "hazard.h"

int main(void) {
    wake();
    char *mapping = fill(map(PROBATION + PAGE), PROBATION / 2, 1);
    usleep(300000);
    mapping = mremap(mapping, PROBATION + PAGE, 2 * PROBATION, MREMAP_MAYMOVE);
    CHECK(mapping != MAP_FAILED && holds(mapping, PROBATION / 2, 1) && holds(mapping + PROBATION / 2, PROBATION, 0));
}
