/* A mapping still grows as one after the program has replaced a part of it, or has mapped more right after it. */
#include <sys/resource.h>

#include "hazard.h"

static void grows(char *mapping, size_t size) {
    mapping = mremap(fill(mapping, size, 2), size, 2 * size, MREMAP_MAYMOVE);
    CHECK(mapping != MAP_FAILED && holds(mapping, size, 2) && munmap(mapping, 2 * size) == 0);
}

static char *with_unseen_part(size_t size) {
    char *mapping = fill(map(size), size, 1), *part = mapping + size / 2;
    /* The kernel cannot replace a part of a pool's page, and this takes the page out of the pool. */
    CHECK(mprotect(part, PAGE, PROT_NONE) == 0);
    CHECK(raw_call(SYS_mmap, (long)part, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0) == (long)part);
    return mapping;
}

static void refused_growth_leaves_nothing(size_t size) {
    char *mapping = fill(with_unseen_part(size), size, 6);
    pid_t child = fork();
    if (child == 0) {
        size_t before = status_bytes("VmSize:"), limit = status_bytes("VmData:") + size;
        CHECK(setrlimit(RLIMIT_DATA, &(struct rlimit){limit, limit}) == 0);
        CHECK(mremap(mapping, size, 16 * size, MREMAP_MAYMOVE) == MAP_FAILED && errno == ENOMEM);
        _exit(!holds(mapping, size, 6) || status_bytes("VmSize:") > before + size);
    }
    expect_success(child);
}

/* At each distance from the kernel's limit on mappings. */
static void moves_whole_or_not_at_all(char *mapping, size_t size) {
    const size_t most = 1 << 17, before = status_bytes("VmSize:");
    char *moved = MAP_FAILED;
    fill(mapping, size, 7);
    /* At the limit nothing can leave a hugetlb pool, so it leaves now. */
    CHECK(mprotect(mapping, size, PROT_READ) == 0 && mprotect(mapping, size, READ_WRITE) == 0);
    char *others = map_with(NULL, most * PAGE, PROT_NONE, ANONYMOUS | MAP_NORESERVE);
    size_t page = 1;
    while (page < most && raw_call(SYS_mprotect, (long)(others + page * PAGE), PAGE, PROT_READ, 0, 0, 0) == 0) page += 2;
    for (size -= MIB; (moved = mremap(mapping, size, 2 * size, MREMAP_MAYMOVE)) == MAP_FAILED;) {
        CHECK(errno == ENOMEM && holds(mapping, size, 7));
        page -= 2;
        CHECK(munmap(others + page * PAGE, PAGE) == 0);
    }
    CHECK(holds(moved, size, 7) && munmap(others, most * PAGE) == 0);
    CHECK(status_bytes("VmSize:") < before + 4 * size);
}

static int is_done;
static pthread_mutex_t allocator_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock(void) { CHECK(pthread_mutex_lock(&allocator_lock) == 0); }

static void unlock(void) { CHECK(pthread_mutex_unlock(&allocator_lock) == 0); }

/* An allocator registers its handlers before the shim, so a fork that has paused the shim then waits for its lock. */
static void register_early(void) { CHECK(pthread_atfork(lock, unlock, unlock) == 0); }
__attribute__((section(".preinit_array"), used)) static void (*const early)(void) = register_early;

static void *keep_forking(void *unused) {
    while (!__atomic_load_n(&is_done, __ATOMIC_RELAXED)) {
        pid_t child = fork();
        if (child == 0) _exit(0);
        expect_success(child);
    }
    return unused;
}

static void grows_beside_forks(size_t size) {
    pthread_t thread;
    char *mappings[6];
    for (int i = 0; i < 6; i++) mappings[i] = with_unseen_part(size), fill(mappings[i], size, 2);
    CHECK(pthread_create(&thread, NULL, keep_forking, NULL) == 0);
    for (int i = 0; i < 6; i++) {
        lock();
        usleep(5000);
        grows(mappings[i], size);
        unlock();
    }
    __atomic_store_n(&is_done, 1, __ATOMIC_RELAXED);
    CHECK(pthread_join(thread, NULL) == 0);
}

int main(void) {
    warm_up();
    grow(16 * MIB);
    for (size_t size = 4 * MIB; size <= 64 * MIB; size *= 4) {
        char *mapping = fill(map(size), size, 1), *part = mapping + size / 2;
        map_with(part, 3 * PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED);
        grows(mapping, size);

        mapping = fill(map(size), size, 1), part = mapping + size / 4;
        CHECK(munmap(part, size / 2) == 0 && map_with(part, size / 2, PROT_NONE, ANONYMOUS) == part);
        CHECK(mprotect(part, size / 2, READ_WRITE) == 0);
        grows(mapping, size);

        mapping = fill(map(size), size, 1), part = mapping + size / 2;
        CHECK(munmap(part, size / 2) == 0 && map_with(part, MIB, READ_WRITE, ANONYMOUS) == part);
        grows(mapping, size / 2 + MIB);

        mapping = fill(map(size), size, 1), part = mapping + MIB / 2;
        CHECK(munmap(part, size - MIB / 2) == 0 && map_with(part, MIB, READ_WRITE, ANONYMOUS) == part);
        grows(mapping, MIB / 2 + MIB);

        grows(with_unseen_part(size), size);
        mapping = fill(with_unseen_part(size), size, 3), part = map(2 * size);
        CHECK(syscall(SYS_mremap, mapping, size, 2 * size, MREMAP_MAYMOVE | MREMAP_FIXED, part) == (long)part);
        CHECK(holds(part, size, 3) && holds(part + size, size, 0) && is_unmapped(mapping, size));

        mapping = fill(with_unseen_part(size), size, 4), part = map(size);
        size_t kept = size / 2 + MIB;
        CHECK(mremap(mapping, size, kept, MREMAP_MAYMOVE | MREMAP_FIXED, mapping + size - PAGE) == MAP_FAILED && errno == EINVAL);
        CHECK(mremap(mapping, size, kept, MREMAP_FIXED, part) == MAP_FAILED && errno == EINVAL);
        CHECK(mremap(mapping, size, kept, MREMAP_MAYMOVE | MREMAP_FIXED, part) == part);
        CHECK(holds(part, kept, 4) && is_unmapped(mapping, size));

        mapping = fill(with_unseen_part(size), size, 5);
        CHECK(SHOW(mremap(mapping, size, SIZE_MAX / 2, MREMAP_MAYMOVE) == MAP_FAILED));
        CHECK(mprotect(mapping, size, PROT_READ) == 0);
        mapping = mremap(mapping, size, 2 * size, MREMAP_MAYMOVE);
        CHECK(mapping != MAP_FAILED && holds(mapping, size, 5) && protection_of(mapping + size) == PROT_READ);

        mapping = with_unseen_part(size);
        CHECK(munmap(mapping + size - MIB, MIB) == 0 && mremap(mapping, size - MIB, size, 0) == mapping);
        CHECK(mprotect(mapping + PAGE, PAGE, PROT_READ) == 0);
        CHECK(mremap(mapping, size, 2 * size, MREMAP_MAYMOVE) == MAP_FAILED && errno == EFAULT);
    }
    refused_growth_leaves_nothing(64 * MIB);
    moves_whole_or_not_at_all(with_unseen_part(64 * MIB), 64 * MIB);
    moves_whole_or_not_at_all(map(64 * MIB), 64 * MIB);
    grows_beside_forks(16 * MIB);
}
