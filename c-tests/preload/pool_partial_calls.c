/* Each call on one small page of a pooled mapping works, touches nothing else, and leaves one mapping for mremap. */
#include "pool.h"

#define SIZE (33 * MIB)

static void act_on(char *page, int call, int flags) {
    switch (call) {
    case 0:
        CHECK(!SHOW(mprotect(page, PAGE, PROT_READ) != 0) && protection_of(page) == PROT_READ);
        CHECK(protection_of(page + PAGE) == READ_WRITE && mprotect(page, PAGE, READ_WRITE) == 0);
        break;
    case 1:
        CHECK(!SHOW(mlock(page, PAGE) != 0) && status_bytes("VmLck:") == PAGE && munlock(page, PAGE) == 0);
        break;
    case 2: CHECK(!SHOW(madvise(page, PAGE, MADV_RANDOM) != 0) && madvise(page, PAGE, MADV_NORMAL) == 0); break;
    case 3: CHECK(!SHOW(munmap(page, PAGE) != 0) && is_unmapped(page, PAGE)); break;
    case 4: CHECK(map_with(page, PAGE, READ_WRITE, flags | MAP_FIXED) == page && holds(page, PAGE, 0)); break;
    default: CHECK(holds(mremap(page, PAGE, 2 * PAGE, MREMAP_MAYMOVE), PAGE, 1) && is_unmapped(page, PAGE));
    }
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    int flags = MAP_ANONYMOUS | (strcmp(argv[1], "shared") == 0 ? MAP_SHARED : MAP_PRIVATE);
    for (int call = 0; call < 6; call++) {
        size_t offset = 5 * MIB + PAGE;
        char *memory = pooled(fill(map_with(NULL, SIZE, READ_WRITE, flags), SIZE, 1), SIZE);
        act_on(memory + offset, call, flags);
        CHECK(holds(pooled(memory, SIZE), offset, 1) && holds(memory + offset + PAGE, SIZE - offset - PAGE, 1));
        if (call < 3) {
            CHECK(!SHOW((memory = mremap(memory, SIZE, SIZE + MIB, MREMAP_MAYMOVE)) == MAP_FAILED));
            CHECK(holds(memory, SIZE, 1) && munmap(memory + SIZE, MIB) == 0);
        }
        CHECK(munmap(memory, SIZE) == 0 && is_unmapped(memory, SIZE));
    }
    CHECK(pooled_bytes() < SIZE / 2);
}
