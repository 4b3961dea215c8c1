/* A mapping still grows as one after the program has replaced a part of it, or has mapped more right after it. */
#include "hazard.h"

static void grows(char *mapping, size_t size) {
    mapping = mremap(fill(mapping, size, 2), size, 2 * size, MREMAP_MAYMOVE);
    CHECK(mapping != MAP_FAILED && holds(mapping, size, 2) && munmap(mapping, 2 * size) == 0);
}

static char *with_unseen_part(size_t size) {
    char *mapping = fill(map(size), size, 1), *part = mapping + size / 2;
    CHECK(raw_call(SYS_mmap, (long)part, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0) == (long)part);
    return mapping;
}

int main(void) {
    warm_up();
    grow(16 * MIB);
    for (size_t size = 4 * MIB; size <= 64 * MIB; size *= 4) {
        char *mapping = fill(map(size), size, 1), *part = mapping + size / 2;
        map_with(part, 3 * PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED);
        grows(mapping, size);

        mapping = fill(map(size), size, 1), part = mapping + size / 4;
        CHECK(munmap(part, size / 2) == 0 && map_with(part, size / 2, PROT_NONE, ANONYMOUS) == part);
        CHECK(mprotect(part, size / 2, READ_WRITE) == 0);
        grows(mapping, size);

        mapping = fill(map(size), size, 1), part = mapping + size / 2;
        CHECK(munmap(part, size / 2) == 0 && map_with(part, MIB, READ_WRITE, ANONYMOUS) == part);
        grows(mapping, size / 2 + MIB);

        mapping = fill(map(size), size, 1), part = mapping + MIB / 2;
        CHECK(munmap(part, size - MIB / 2) == 0 && map_with(part, MIB, READ_WRITE, ANONYMOUS) == part);
        grows(mapping, MIB / 2 + MIB);

        grows(with_unseen_part(size), size);
        mapping = fill(with_unseen_part(size), size, 3), part = map(2 * size);
        CHECK(syscall(SYS_mremap, mapping, size, 2 * size, MREMAP_MAYMOVE | MREMAP_FIXED, part) == (long)part);
        CHECK(holds(part, size, 3) && holds(part + size, size, 0) && is_unmapped(mapping, size));

        mapping = with_unseen_part(size);
        CHECK(munmap(mapping + size - MIB, MIB) == 0 && mremap(mapping, size - MIB, size, 0) == mapping);
        CHECK(mprotect(mapping + PAGE, PAGE, PROT_READ) == 0);
        CHECK(mremap(mapping, size, 2 * size, MREMAP_MAYMOVE) == MAP_FAILED && errno == EFAULT);
    }
}
