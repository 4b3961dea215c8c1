/* A shared file that is mapped, unseen, over part of an anonymous mapping is never written or given blocks. */
#include <sys/stat.h>

#include "hazard.h"

#define PART (16 * MIB)

/* A call that the shim cannot see also cannot wait for a batch that is under way. */
static void let_watcher_rest(void) { usleep(50 * 1000); }

int main(void) {
    struct stat before, after;
    int file = open("file", O_RDWR | O_CREAT, 0600);
    CHECK(unlink("file") == 0 && ftruncate(file, PART) == 0);
    CHECK(futimens(file, (struct timespec[]){{1, 0}, {1, 0}}) == 0 && fstat(file, &before) == 0);
    warm_up();
    /* The file lies ahead of a dense fill, whose front stops short of it, at its edge, or starts only afterwards. */
    for (size_t filled = 0; filled <= PART; filled += PART / 2) {
        char *mapping = fill(map(2 * PART), filled, 1), *tail = mapping + PART;
        let_watcher_rest();
        CHECK(raw_call(SYS_mmap, (long)tail, PART, READ_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == (long)tail);
        for (size_t at = filled; at < PART; at += MIB) fill(mapping + at, MIB, 1), usleep(1000);
        grow(8 * MIB);
        usleep(30 * 1000);
    }
    /* It takes the end of blocks that are then dense without it. */
    char *mapping = map(4 * PART);
    const size_t end = MIB / 8;
    /* The kernel cannot replace a part of a pool's page, as pool_unseen_calls.c shows. This takes them out of the pool. */
    if (pooled_bytes() > 0) CHECK(mprotect(mapping, 4 * PART, PROT_READ) == 0 && mprotect(mapping, 4 * PART, READ_WRITE) == 0);
    let_watcher_rest();
    for (char *tail = mapping + 2 * MIB - end; tail < mapping + 4 * PART; tail += 2 * MIB)
        CHECK(raw_call(SYS_mmap, (long)tail, end, READ_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == (long)tail);
    for (size_t at = 0; at < 4 * PART; at += 2 * MIB) fill(mapping + at, 2 * MIB - end, 1), usleep(1000);
    usleep(100 * 1000);
    CHECK(fstat(file, &after) == 0);
    CHECK(after.st_mtime == before.st_mtime && after.st_blocks == before.st_blocks);
}
