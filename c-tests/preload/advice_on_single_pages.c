/* Advice for one page works through posix_madvise and in a SysV segment, and spares a page that a pipe still holds. */
#include <sys/shm.h>
#include <sys/uio.h>

#include "hazard.h"

int main(void) {
    wake();
    CHECK(posix_madvise(map(8 * MIB) + PAGE, PAGE, POSIX_MADV_SEQUENTIAL) == 0);

    int id = shmget(IPC_PRIVATE, 32 * MIB, 0600);
    char *segment = fill(shmat(id, NULL, 0), 32 * MIB, 7);
    CHECK(shmctl(id, IPC_RMID, NULL) == 0);
    CHECK(madvise(segment + PAGE, PAGE, MADV_DONTNEED) == 0 && madvise(segment + PAGE, PAGE, MADV_RANDOM) == 0);
    CHECK(madvise(segment + 2 * PAGE, PAGE, MADV_REMOVE) == 0);
    CHECK(holds(segment, 2 * PAGE, 7) && holds(segment + 2 * PAGE, PAGE, 0) && holds(segment + 3 * PAGE, PAGE, 7));
    CHECK(shmdt(segment) == 0);

    int ends[2];
    char *given = fill(map(8 * MIB), 8 * MIB, 7), byte;
    CHECK(pipe(ends) == 0 && vmsplice(ends[1], &(struct iovec){given, PAGE}, 1, 0) == (ssize_t)PAGE);
    CHECK(madvise(given, PAGE, MADV_DONTNEED) == 0 && read(ends[0], &byte, 1) == 1 && byte == 7);
}
