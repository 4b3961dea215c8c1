/* syscall and prctl hand on every argument and the whole result. */
#include <sys/prctl.h>

#include "hazard.h"

int main(void) {
    warm_up();
    int file = memfd_create("pages", 0);
    CHECK(pwrite(file, "x", 1, 3 * PAGE) == 1);
    char *mapping = (char *)syscall(SYS_mmap, 0L, PAGE, (long)PROT_READ, (long)MAP_SHARED, (long)file, 3 * PAGE);
    CHECK(mapping != MAP_FAILED && *mapping == 'x');
    CHECK(syscall(SYS_lseek, file, 1L << 40, SEEK_SET) == 1L << 40);
    CHECK(SHOW(syscall(SYS_close, -1) == -1) && SHOW(syscall(9999) == -1));
    /* Libraries probe for seccomp with calls that are bound to fail. */
    CHECK(SHOW(syscall(SYS_seccomp, 1, 0, NULL) == -1) && SHOW(prctl(PR_SET_SECCOMP, 2, NULL) == -1));
    CHECK(SHOW(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 1) == -1));
    CHECK(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0 && prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) == 1);
    SHOW(warm_up() == NULL);
}
