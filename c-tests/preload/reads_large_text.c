/* Reads enough read-only data to be worth huge pages, and grows. It only allocates and maps. */
#include "hazard.h"

static const char table[9 * MIB] = {1};

int main(void) {
    CHECK(holds(table, 1, 1) && holds(table + 1, sizeof table - 1, 0));
    wake();
    grow(48 * MIB);
}
