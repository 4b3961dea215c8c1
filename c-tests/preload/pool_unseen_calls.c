/* The limit of a pool: after a call that goes round the hooks, the kernel may refuse one on part of a page, with
 * EINVAL. That cannot be hidden, but nothing may be lost. */
#include <dlfcn.h>
#include <sched.h>

#include "pool.h"

#define SIZE (8 * MIB)

static char *memory;
static bool stop, has_stopped, has_lost;

static bool is_refused_by_pool(int error, char *page) { return error == EINVAL && page_size_at(page) > PAGE; }

static void map_over(void) {
    char *page = memory + PAGE, *half = memory + SIZE / 2;
    long result = raw_call(SYS_mmap, (long)page, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0);
    /* Some kernels report any failure to replace a mapping as ENOMEM. */
    if (result == -ENOMEM) result = -EINVAL;
    CHECK(result == (long)page ? holds(page, PAGE, 0) : is_refused_by_pool(-result, page) && holds(page, PAGE, 1));
    /* Whole pages can be replaced, and what takes their place is left alone. */
    CHECK(raw_call(SYS_mmap, (long)half, SIZE / 2, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == (long)half);
    CHECK(madvise(fill(half, SIZE / 2, 2), SIZE / 2, MADV_DONTNEED) == 0 && mprotect(memory, SIZE, PROT_READ) == 0);
    CHECK(holds(memory, PAGE, 1) && holds(page + PAGE, SIZE / 2 - 2 * PAGE, 1) && holds(half, SIZE / 2, 2));
}

/* It has no thread-local storage, so it calls nothing. */
static int count_up(void *unused) {
    volatile size_t *counter = (size_t *)(memory + SIZE / 2 + 64);
    for (size_t round = 0; !__atomic_load_n(&stop, __ATOMIC_RELAXED); *counter = ++round) has_lost |= *counter != round;
    __atomic_store_n(&has_stopped, true, __ATOMIC_RELEASE);
    return unused != NULL;
}

static void protect_beside_thread(void) {
    static _Alignas(16) char stack[64 * KIB];
    int (*own_clone)(int (*)(void *), void *, int, void *, ...) = dlsym(dlopen("libc.so.6", RTLD_NOW), "clone");
    CHECK(own_clone(count_up, stack + sizeof stack, CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD, NULL) > 0);
    char *page = memory + SIZE / 2 + PAGE;
    bool was_pooled = page_size_at(page) > PAGE;
    CHECK(was_pooled ? mprotect(page, PAGE, PROT_READ) != 0 && is_refused_by_pool(errno, page) : !mprotect(page, PAGE, PROT_READ));
    CHECK(page_size_at(map(SIZE) + SIZE / 2) == PAGE);
    __atomic_store_n(&stop, true, __ATOMIC_RELAXED);
    while (!__atomic_load_n(&has_stopped, __ATOMIC_ACQUIRE)) usleep(1000);
    CHECK(!has_lost && holds(memory, SIZE, 1));
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    memory = pooled(fill(map(SIZE), SIZE, 1), SIZE);
    strcmp(argv[1], "mmap") == 0 ? map_over() : protect_beside_thread();
}
