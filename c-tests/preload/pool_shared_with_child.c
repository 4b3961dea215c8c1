/* Shared memory stays in the pool across a fork, and stays shared when part of it is discarded or unmapped. */
#include <sys/shm.h>

#include "pool.h"

#define SIZE (33 * MIB)

static void *discard_often(void *range) {
    for (int round = 0; round < 200; round++) {
        CHECK(madvise(fill(range, 2 * PAGE, 3), PAGE, MADV_REMOVE) == 0 && holds(range, PAGE, 0));
        CHECK(holds((char *)range + PAGE, PAGE, 3) && munmap(map(4 * MIB), 4 * MIB) == 0);
    }
    return NULL;
}

/* Memory that cannot leave the pool is all that threads ever share there. */
static void discard_on_threads(char *segment, char *mapping) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, discard_often, segment + PAGE) == 0);
    discard_often(mapping + PAGE);
    CHECK(pthread_join(thread, NULL) == 0);
    CHECK(!has_full_pool() || (page_size_at(segment) > PAGE && page_size_at(mapping) > PAGE));
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    int id = shmget(IPC_PRIVATE, SIZE, 0600);
    if (id < 0) skip("SysV shared memory is not available");
    char *segment = shmat(id, NULL, 0), *mapping = map_with(NULL, SIZE, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS);
    struct shmid_ds state;
    CHECK(shmctl(id, IPC_RMID, NULL) == 0 && shmctl(id, IPC_STAT, &state) == 0 && state.shm_segsz == SIZE);
    drain_pool();

    pid_t child = fork();
    if (child == 0) {
        fill(pooled(segment, SIZE), SIZE, 1), fill(pooled(mapping, SIZE), SIZE, 2);
        CHECK(madvise(mapping + PAGE, 5 * MIB, MADV_DONTNEED) == 0 && madvise(mapping, PAGE, MADV_REMOVE) == 0);
        CHECK(munmap(mapping + 3 * MIB, 4 * MIB) == 0 && is_unmapped(mapping + 4 * MIB, 2 * MIB));
        _exit(!holds(mapping + 7 * MIB, SIZE - 7 * MIB, 2));
    }
    expect_success(child);
    CHECK(holds(segment, SIZE, 1) && holds(mapping, PAGE, 0) && holds(mapping + PAGE, SIZE - PAGE, 2));
    if (strcmp(argv[1], "threads") == 0) discard_on_threads(segment, mapping);
    CHECK(shmdt(segment) == 0 && munmap(mapping, SIZE) == 0 && is_unmapped(mapping, SIZE));
}
