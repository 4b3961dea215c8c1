/* Dense: a SysV segment. */
#include "shape.h"

#include <sys/shm.h>

static void shape(size_t total) {
    int id = shmget(IPC_PRIVATE, total + 100, 0600);
    volatile char *memory = shmat(id, NULL, 0);
    REQUIRE(memory != (void *)-1 && !shmctl(id, IPC_RMID, NULL));
    fill((char *)memory, total);
    usleep(300 * 1000);
    for (size_t offset = 0; offset < total; offset += 4 * KIB) REQUIRE(memory[offset] == 0x5a);
}
