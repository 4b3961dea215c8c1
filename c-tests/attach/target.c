/* A process to attach to. It takes steps such as `dense 256` from its arguments and then from stdin, with sizes in MiB,
 * and answers each with a line. At the end of its input it checks that its dense memory is as it wrote it. */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

enum { MIB = 1 << 20, BLOCK = 2 * MIB, PAGE = 4096, MAY_MOVE_TO_FIXED = 3, IS_THP = 22 };

static struct { char *start; size_t len; } dense;
static int child_lives[2];
static char *program;

/* Whole blocks, in a mapping that merges with no other. */
static char *map(size_t len, int sharing) {
    char *start = mmap(0, len + 2 * BLOCK, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(start != MAP_FAILED);
    start += BLOCK - (uintptr_t)start % BLOCK;
    CHECK(mmap(start, len, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) == start);
    return start;
}

/* Writes the first `used` bytes of every `period`. */
static char *fill(char *start, size_t len, size_t used, size_t period) {
    for (size_t at = 0; at < len; at += PAGE)
        if (at % period < used) *(size_t *)(start + at) = at + 1;
    return start;
}

static char *fill_all(char *start, size_t len) { return fill(start, len, BLOCK, BLOCK); }

static void *spin(void *unused) {
    for (volatile int forever = 1; forever;) {}
    return unused;
}

static void *sleep_on(void *unused) { return pause(), unused; }

static void start_thread(void *(*run)(void *)) {
    pthread_t thread;
    CHECK(pthread_create(&thread, 0, run, 0) == 0);
}

/* musl-gcc has no kernel headers, so these are UFFDIO_API and UFFDIO_REGISTER by number. */
static void register_faults(char *start, size_t len) {
    uint64_t api[3] = {0xaa}, range[4] = {(uintptr_t)start, len, 1};
    int faults = syscall(SYS_userfaultfd, O_CLOEXEC | 1);
    CHECK(faults >= 0 && ioctl(faults, (int)0xc018aa3f, api) == 0 && ioctl(faults, (int)0xc020aa00, range) == 0);
}

static void share_with_child(void) {
    CHECK(pipe(child_lives) == 0);
    if (fork() == 0) _exit(close(child_lives[1]) + read(child_lives[0], &(char){0}, 1));
}

/* It looks seldom enough to count as idle. */
static void await_huge_pages(size_t len) {
    for (size_t huge = 0, tries = 0; huge * 1024 < len; usleep(150000)) {
        char line[256];
        FILE *rollup = fopen("/proc/self/smaps_rollup", "r");
        CHECK(rollup && tries++ < 300);
        while (fgets(line, sizeof line, rollup)) sscanf(line, "AnonHugePages: %zu", &huge);
        fclose(rollup);
    }
}

/* Only the flags of its page frame show that a page is still part of a huge one. */
static void await_small_page(const char *page) {
    int map = open("/proc/self/pagemap", O_RDONLY), frames = open("/proc/kpageflags", O_RDONLY);
    for (uint64_t entry, flags = 1 << IS_THP, tries = 0; flags >> IS_THP & 1; usleep(20000)) {
        CHECK(tries++ < 2000 && pread(map, &entry, 8, (uintptr_t)page / PAGE * 8) == 8);
        CHECK(pread(frames, &flags, 8, (entry & ((1ULL << 55) - 1)) * 8) == 8);
    }
}

static void take(const char *step) {
    char name[32] = "";
    size_t len = 0;
    sscanf(step, "%31s %zu", name, &len);
    len *= MIB;
    char *start = len && strcmp(name, "await") ? map(len, strcmp(name, "shared") ? MAP_PRIVATE : MAP_SHARED) : 0;
#define ON(word) else if (strcmp(name, word) == 0)
    if (!*name) return;
    ON("dense") dense.start = fill_all(start, dense.len = len);
    ON("shared") fill_all(start, len);
    ON("sparse") fill(start, len, PAGE, BLOCK);
    ON("nearly") fill(start, len, BLOCK / 8 * 7, BLOCK);
    ON("alternate") fill(start, len, BLOCK, 2 * BLOCK);
    ON("read") for (size_t at = 0; at < len; at += PAGE) CHECK(!((volatile char *)start)[at]);
    ON("forbidden") CHECK(madvise(fill_all(start, len), len, MADV_NOHUGEPAGE) == 0);
    ON("advised") CHECK(madvise(fill_all(start, len), len, MADV_HUGEPAGE) == 0);
    ON("lazy") CHECK(madvise(fill_all(start, len), len, MADV_FREE) == 0);
    ON("userfaultfd") register_faults(start, len);
    ON("holes") {
        for (size_t at = 0; at < dense.len; at += BLOCK) CHECK(madvise(dense.start + at, 32 * PAGE, MADV_DONTNEED) == 0);
    }
    ON("hollow") {
        for (size_t at = 0; at < dense.len; at += BLOCK) CHECK(madvise(dense.start + at + PAGE, BLOCK - PAGE, MADV_DONTNEED) == 0);
    }
    ON("move") {
        void *place = map(dense.len, MAP_PRIVATE);
        dense.start = (char *)syscall(SYS_mremap, dense.start, dense.len, dense.len, MAY_MOVE_TO_FIXED, place);
    }
    ON("await-split") await_small_page(dense.start + dense.len - BLOCK);
    ON("rewrite") fill_all(dense.start, dense.len);
    ON("fork") share_with_child();
    ON("reap") CHECK(close(child_lives[1]) == 0 && wait(0) > 0);
    ON("no-thp") CHECK(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0);
    ON("spin") start_thread(spin);
    ON("thread") start_thread(sleep_on);
    ON("end-main") start_thread(sleep_on), puts("ok"), pthread_exit(0);
    ON("exec") execl(program, program, "ready", (char *)0);
    ON("await") await_huge_pages(len);
    else CHECK(strcmp(name, "ready") == 0);
    puts("ok");
}

int main(int count, char **arguments) {
    program = arguments[0];
    setvbuf(stdout, 0, _IOLBF, 0);
    for (int at = 1; at < count; at++) take(arguments[at]);
    for (char line[64]; fgets(line, sizeof line, stdin);) take(line);
    for (size_t at = 0; at < dense.len; at += PAGE) CHECK(*(size_t *)(dense.start + at) == at + 1);
}
