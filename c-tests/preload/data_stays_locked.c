/* .data that the program has locked stays locked. */
#include "large_data.h"

static void lock(void) {
    if (mlock(fill(data(), DATA_SIZE, 1), DATA_SIZE) != 0) skip("RLIMIT_MEMLOCK is too low");
}
BEFORE_CONSTRUCTORS(lock);

int main(void) {
    grow(192 * MIB);
    CHECK(status_bytes("VmLck:") == DATA_SIZE && holds(data(), DATA_SIZE, 1));
}
