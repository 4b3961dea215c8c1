/* What the hazard programs share. A program checks what must hold everywhere, and prints what depends on the kernel
 * or the C library, so that the harness can compare it with stock. It never prints an address. */
#pragma once
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define PAGE ((size_t)getpagesize())
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define COLLAPSE 25
#define COUNT(array) (sizeof(array) / sizeof *(array))

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
/* Prints whether a call failed, and errno after it. Success must leave errno at EDOM, which no call here sets. */
#define SHOW(failed) (errno = EDOM, show(#failed, (failed)))

/* One size for each way in which the shim treats a mapping: packed, exactly one huge page, and large with a tail. */
static const size_t SIZES[] = {192 * KIB, 1 * MIB, 2 * MIB, 5 * MIB + 192 * KIB};
#define EACH_SIZE(size) \
    for (size_t size##_at = 0, size; size##_at < COUNT(SIZES) && (size = SIZES[size##_at]); size##_at++)

_Noreturn static inline void fail(const char *file, int line, const char *condition) {
    dprintf(2, "%s:%d: failed: %s (errno %d)\n", file, line, condition, errno);
    _exit(1);
}

_Noreturn static inline void skip(const char *reason) {
    dprintf(1, "%s\n", reason);
    _exit(77);
}

static inline bool show(const char *call, bool failed) {
    printf("%s: %d, errno %d\n", call, failed, errno);
    return failed;
}

/* xorshift64*; the state must not be zero. */
static inline size_t below(uint64_t *state, size_t limit) {
    *state ^= *state >> 12;
    *state ^= *state << 25;
    *state ^= *state >> 27;
    return (*state * 0x2545f4914f6cdd1dULL >> 32) % limit;
}

static inline char *map_with(void *address, size_t size, int protection, int flags) {
    char *start = mmap(address, size, protection, flags, -1, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

static inline char *map(size_t size) { return map_with(NULL, size, READ_WRITE, ANONYMOUS); }

/* Writes one byte in every 4 KiB, which makes the memory dense at little cost. */
static inline char *fill(void *start, size_t size, char mark) {
    CHECK(start != NULL && start != MAP_FAILED);
    for (size_t at = 0; at < size; at += 4 * KIB) ((volatile char *)start)[at] = mark;
    return start;
}

static inline bool holds(const void *start, size_t size, char mark) {
    for (size_t at = 0; at < size; at += 4 * KIB)
        if (((const volatile char *)start)[at] != mark) return false;
    return true;
}

/* A system call that the shim cannot see, as it can `syscall`. A failure returns minus the error number. */
static inline long raw_call(long number, long a, long b, long c, long d, long e, long f) {
#if defined(__x86_64__)
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#elif defined(__aarch64__)
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
#else
    long result = syscall(number, a, b, c, d, e, f);
    return result == -1 ? -errno : result;
#endif
}

/* Whether no page of the range is mapped, by the program or by the shim. */
static inline bool is_unmapped(char *start, size_t size) {
    for (size_t at = 0; at < size; at += PAGE)
        if (raw_call(SYS_msync, (long)(start + at), PAGE, MS_ASYNC, 0, 0, 0) != -ENOMEM) return false;
    return true;
}

/* The protection of a byte as the kernel enforces it: a pipe refuses memory that it cannot read or write. */
static inline int protection_of(char *byte) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    int protection = write(ends[1], byte, 1) != 1 ? PROT_NONE : read(ends[0], byte, 1) != 1 ? PROT_READ : READ_WRITE;
    close(ends[0]);
    close(ends[1]);
    return protection;
}

/* The number after `label` in a file of /proc, read without allocating. */
static inline size_t number_in(const char *path, const char *label) {
    char text[8192] = "";
    int file = open(path, O_RDONLY);
    CHECK(file >= 0 && read(file, text, sizeof text - 1) > 0 && close(file) == 0);
    char *found = strstr(text, label);
    CHECK(found != NULL);
    return strtoul(found + strlen(label), NULL, 10);
}

static inline size_t status_bytes(const char *label) { return number_in("/proc/self/status", label) * KIB; }

static inline size_t pooled_bytes(void) { return access("/proc/sys/vm/nr_hugepages", F_OK) == 0 ? status_bytes("HugetlbPages:") : 0; }

static inline size_t count_mappings(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps != NULL);
    size_t lines = 0;
    for (int next; (next = getc(maps)) != EOF;) lines += next == '\n';
    fclose(maps);
    return lines;
}

static inline void expect_success(pid_t child) {
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    CHECK(status == 0);
}

/* The shim sleeps in a small process. This wakes it, and fills enough small mappings that it starts packing them. */
static inline void wake(void) {
    for (int block = 0; block < 128; block++) fill(malloc(64 * KIB), 64 * KIB, 1);
    for (int mapping = 0; mapping < 27; mapping++) fill(map(256 * KIB), 256 * KIB, 1);
    /* The harness asks for this where the program will leave no report. */
    if (getenv("EXPECT_HUGE_PAGES") != NULL) {
        CHECK(number_in("/proc/self/smaps_rollup", "AnonHugePages:") > 0);
        unsetenv("EXPECT_HUGE_PAGES");
    }
}

/* Dense growth of the heap and of mappings, by turns. */
static inline void grow(size_t total) {
    for (size_t used = 0; used < total; used += 4 * MIB) {
        for (int block = 0; block < 64; block++) fill(malloc(32 * KIB), 32 * KIB, 1);
        fill(map(2 * MIB), 2 * MIB, 1);
    }
}

/* For programs that would fail without the shim too, if the kernel made huge pages unasked. */
static inline void need_small_pages_by_default(void) {
    char mode[64] = "";
    int file = open("/sys/kernel/mm/transparent_hugepage/enabled", O_RDONLY);
    CHECK(file < 0 || (read(file, mode, sizeof mode - 1) > 0 && close(file) == 0));
    if (strstr(mode, "[always]") != NULL) skip("the THP mode is always");
}

/* Becomes a user that has no other process, since the kernel counts tasks and pinned memory for each user. */
static inline void become_a_new_user(void) {
    if (setuid(0x40000000 + getpid()) != 0) skip("changing IDs needs root");
}

#define PROBATION (24 * MIB)

/* Also leaves a large untouched block on probation, so that under `auto` the watcher is running. Returns the block. */
static inline char *warm_up(void) {
    wake();
    char *block = calloc(1, PROBATION);
    CHECK(block != NULL);
    return block;
}
