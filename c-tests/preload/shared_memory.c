/* Shared mappings and SysV segments stay shared, and attach and detach as usual. */
#include <sys/shm.h>

#include "hazard.h"

int main(void) {
    warm_up();
    EACH_SIZE(size) {
        int id = shmget(IPC_PRIVATE, size, 0600);
        if (id < 0) skip("SysV shared memory is not available");
        char *segment = shmat(id, NULL, 0), *view = shmat(id, NULL, SHM_RDONLY);
        CHECK(shmctl(id, IPC_RMID, NULL) == 0 && segment != (void *)-1 && view != (void *)-1);
        char *mapping = fill(map_with(NULL, size, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS), size, 1);
        pid_t child = fork();
        if (child == 0) _exit(!(fill(segment, size, 2) && fill(mapping, size, 3)));
        expect_success(child);
        CHECK(holds(view, size, 2) && protection_of(view) == PROT_READ && holds(mapping, size, 3));

        struct shmid_ds state;
        CHECK(shmctl(id, IPC_STAT, &state) == 0 && state.shm_nattch == 2);
        CHECK(SHOW(shmat(id, segment, 0) == (void *)-1) && SHOW(shmdt(segment + PAGE) != 0));
        CHECK(shmdt(segment) == 0 && is_unmapped(segment, size) && shmat(id, segment, 0) == segment);
        CHECK(shmdt(segment) == 0 && shmdt(view) == 0);
    }
}
