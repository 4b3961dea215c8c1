/* Makes one interposed call, chosen by name, before anything else in the process has made one. */
#pragma once
#include <dlfcn.h>
#include <grp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/shm.h>

#include "hazard.h"

#define LARGE (3 * MIB)
#define HOOKS(HOOK) \
    HOOK(malloc, fill(malloc(100), 100, 1)) \
    HOOK(malloc_large, fill(malloc(LARGE), LARGE, 1)) \
    HOOK(free, (free(NULL), true)) \
    HOOK(calloc, holds(calloc(1, LARGE), LARGE, 0)) \
    HOOK(realloc, fill(realloc(NULL, LARGE), LARGE, 1)) \
    HOOK(reallocarray, fill(reallocarray(NULL, 3, MIB), LARGE, 1)) \
    HOOK(posix_memalign, posix_memalign(&block, 64, LARGE) == 0) \
    HOOK(aligned_alloc, fill(aligned_alloc(64, LARGE), LARGE, 1)) \
    HOOK(memalign, fill(memalign(64, LARGE), LARGE, 1)) \
    HOOK(valloc, fill(valloc(LARGE), LARGE, 1)) \
    HOOK(pvalloc, fill(pvalloc(LARGE), LARGE, 1)) \
    HOOK(mallopt, mallopt(M_TOP_PAD, MIB) == 1) \
    HOOK(malloc_trim, malloc_trim(0) >= 0) \
    HOOK(mmap, fill(map(LARGE), LARGE, 1)) \
    HOOK(mmap64, fill(mmap64(NULL, LARGE, READ_WRITE, ANONYMOUS, -1, 0), LARGE, 1)) \
    HOOK(munmap, munmap(spare, PAGE) == 0) \
    HOOK(mremap, fill(mremap(spare, PAGE, LARGE, MREMAP_MAYMOVE), LARGE, 1)) \
    HOOK(mprotect, mprotect(spare, PAGE, PROT_READ) == 0) \
    HOOK(madvise, madvise(spare, PAGE, MADV_DONTNEED) == 0) \
    HOOK(mlockall, mlockall(0) == -1 && errno == EINVAL) \
    HOOK(shmat, shmat(-1, NULL, 0) == (void *)-1 && errno == EINVAL) \
    HOOK(shmdt, shmdt(spare) == -1 && errno == EINVAL) \
    HOOK(prctl, prctl(PR_SET_NAME, "early") == 0) \
    HOOK(syscall, syscall(SYS_getpid) == getpid()) \
    HOOK(setuid, setuid(getuid()) == 0) \
    HOOK(setgid, setgid(getgid()) == 0) \
    HOOK(setresuid, setresuid(-1, -1, -1) == 0) \
    HOOK(unshare, unshare(0) == 0 || errno == EPERM) \
    HOOK(setns, setns(-1, 0) == -1) \
    HOOK(dlopen, dlopen(NULL, RTLD_LAZY)) \
    HOOK(execve, execve("/", argv, argv + 2) == -1 && errno == EACCES) \
    HOOK(_exit, (_exit(0), true))

/* With no argument it prints the names. */
static void first_call(int argc, char **argv) {
    static char pages[3 * 64 * KIB];
    void *block, *spare = (void *)(((uintptr_t)pages + PAGE) & -PAGE);
    const char *wanted = argc > 1 ? argv[1] : NULL;
#define TRY(name, succeeded) \
    if (wanted == NULL) dprintf(1, #name "\n"); \
    else if (strcmp(wanted, #name) == 0) CHECK(succeeded);
    HOOKS(TRY)
}
