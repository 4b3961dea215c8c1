/* Preloaded into `doctor`, it answers the probes' raw system calls as the kernel named in KERNEL would. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

enum { COLLAPSE = 25 };

static int is(const char *kernel) { return !strcmp(getenv("KERNEL"), kernel); }

static long refuse(int error) {
    errno = error;
    return -1;
}

/* Far longer than the probe's real work, so that this decides which page size is the dearer. */
static void burn(void) {
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 2;) {}
}

long syscall(long number, long a, long b, long c, long d, long e, long f) {
    static long flags;
    if (number == SYS_mmap) flags = d;
    if (number == SYS_madvise && c == COLLAPSE) {
        if (is("no-files") && !(flags & MAP_ANONYMOUS)) return refuse(EINVAL);
        if (is("no-shmem") && flags & MAP_SHARED) return refuse(EINVAL);
    }
    if (number == SYS_madvise && c == MADV_HUGEPAGE) {
        if (is("fragmented")) c = MADV_NOHUGEPAGE;
        if (is("slow")) burn();
    }
    if (number == SYS_madvise && c == MADV_NOHUGEPAGE && is("quick")) burn();
    return ((long (*)(long, ...))dlsym(RTLD_NEXT, "syscall"))(number, a, b, c, d, e, f);
}
