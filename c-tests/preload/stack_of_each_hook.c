/* Runs each hook's slow path on a painted stack, and prints how many bytes of it were used. It is linked with -z now,
 * since binding a function takes more than any of them. Argument: "threads" or "alone". */
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <ucontext.h>

#include "hazard.h"

#define STACK (256 * KIB)
#define PAINT 0x5a

/* It is shared, so that a child can use it and then exec or exit. */
static char *stack;
static char *const words[] = {"/bin/true", NULL}, *const no_variables[] = {NULL};

static void heap(void) { for (int i = 0; i < 16000; i++) fill(malloc(1000), 1000, 1); }
static void cleared(void) { for (int i = 0; i < 200; i++) fill(calloc(1, 100 * KIB), 100 * KIB, 1); }
static void aligned(void) {
    for (size_t size = 64 * KIB; size <= 32 * MIB; size *= 2) {
        void *block;
        CHECK(posix_memalign(&block, 64, size) == 0);
        fill(block, size, 1), fill(aligned_alloc(64, size), size, 1), fill(memalign(64, size), size, 1);
        CHECK(valloc(size) != NULL && pvalloc(size) != NULL);
    }
}
static void resized(void) {
    char *block = NULL;
    for (size_t size = 100 * KIB; size < 80 * MIB; size += size / 2) block = fill(realloc(block, size), size, 1);
    free(realloc(realloc(block, 30 * MIB), MIB));
}
static void freed(void) {
    static char *blocks[128];
    for (size_t i = 0; i < COUNT(blocks); i++) blocks[i] = fill(malloc(i * 9 * KIB + 1), i * 9 * KIB + 1, 1);
    for (size_t i = 0; i < COUNT(blocks); i += 2) free(blocks[i]);
    malloc_trim(0);
}
static void mapped(void) {
    for (int i = 0; i < 64; i++) fill(map(256 * KIB), 256 * KIB, 1);
    EACH_SIZE(size) CHECK(munmap(fill(map(8 * size), 8 * size, 1) + size, 6 * size) == 0);
    map_with(NULL, 8 * MIB, READ_WRITE, ANONYMOUS | MAP_POPULATE);
    map_with(NULL, 32 * MIB, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS);
}
static void committed(void) {
    char *reserved = map_with(NULL, 128 * MIB, PROT_NONE, ANONYMOUS);
    CHECK(mprotect(reserved, 64 * MIB, READ_WRITE) == 0);
    map_with(reserved + 64 * MIB, 64 * MIB, READ_WRITE, ANONYMOUS | MAP_FIXED);
}
static void advised(void) {
    char *memory = fill(map(32 * MIB), 32 * MIB, 1);
    for (int advice = 0; advice <= COLLAPSE; advice++) madvise(memory + advice * MIB + PAGE, 3 * MIB, advice);
}
static void remapped(void) {
    char *memory = map(41 * MIB);
    CHECK(raw_call(SYS_mmap, (long)memory, MIB, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0) == (long)memory);
    CHECK((memory = mremap(fill(memory, 41 * MIB, 1), 41 * MIB, 200 * MIB, MREMAP_MAYMOVE)) != MAP_FAILED);
    CHECK(syscall(SYS_mremap, memory, 200 * MIB, 400 * MIB, MREMAP_MAYMOVE) != -1);
}
static void attached(void) {
    int id = shmget(IPC_PRIVATE, 32 * MIB, 0600);
    char *segment = shmat(id, NULL, 0);
    CHECK(shmctl(id, IPC_RMID, NULL) == 0 && shmdt(fill(segment, 32 * MIB, 1)) == 0);
}
static void loaded(void) {
    void *library = dlopen("libm.so.6", RTLD_NOW);
    CHECK(library != NULL && dlsym(library, "cos") != NULL && dlclose(library) == 0);
}
static void *nothing(void *unused) { return unused; }
static void threaded(void) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, nothing, NULL) == 0 && pthread_join(thread, NULL) == 0);
}
static void privileges(void) {
    CHECK(setuid(getuid()) == 0 && setgid(getgid()) == 0 && unshare(CLONE_FILES) == 0 && mallopt(M_TOP_PAD, 4096) == 1);
}
static void forked(void) {
    pid_t child = fork();
    if (child == 0) _exit(0);
    expect_success(child);
    if ((child = vfork()) == 0) _exit(0);
    expect_success(child);
}
static void spawned(void) {
    pid_t child;
    CHECK(posix_spawn(&child, words[0], NULL, NULL, words, no_variables) == 0 && system("") == 0);
    expect_success(child);
}
static void locked(void) { mlockall(MCL_FUTURE | MCL_ONFAULT); }
static void filtered(void) {
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow});
}
static void exits(void) { _exit(0); }
static void execs(void) { execve(words[0], words, no_variables); }
static void execs_listed(void) { execle(words[0], words[0], NULL, no_variables); }

#define ENTRY(path) {#path, path}
static const struct {
    const char *name;
    void (*run)(void);
} PATHS[] = {
    ENTRY(heap),     ENTRY(cleared),    ENTRY(aligned), ENTRY(resized),  ENTRY(freed),    ENTRY(mapped), ENTRY(committed),
    ENTRY(advised),  ENTRY(remapped),   ENTRY(attached), ENTRY(loaded),  ENTRY(threaded), ENTRY(forked), ENTRY(spawned),
    ENTRY(privileges), ENTRY(locked),   ENTRY(filtered), ENTRY(exits),   ENTRY(execs),    ENTRY(execs_listed),
};

static void *run_on_the_stack(void *path) {
    static ucontext_t caller, callee;
    /* The stack is shared so that it outlasts an exit, but a forked child needs its own. */
    static char *own;
    own = PATHS[(size_t)path].run == forked ? memcpy(map(STACK), stack, STACK) : stack;
    CHECK(getcontext(&callee) == 0);
    callee.uc_stack = (stack_t){.ss_sp = own, .ss_size = STACK}, callee.uc_link = &caller;
    makecontext(&callee, PATHS[(size_t)path].run, 0);
    CHECK(swapcontext(&caller, &callee) == 0);
    memmove(stack, own, STACK);
    _exit(0);
}

/* Each path runs both as the first thing that wakes the shim, and beside a watcher. */
int main(int argc, char **argv) {
    stack = map_with(NULL, STACK, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS);
    for (size_t path = 0; path < COUNT(PATHS); path++) {
        memset(stack, PAINT, STACK);
        for (int is_warm = 0; is_warm < 2; is_warm++) {
            pthread_t thread;
            pid_t child = fork();
            if (child == 0 && is_warm) warm_up();
            if (child == 0 && strcmp(argv[argc - 1], "alone") == 0) run_on_the_stack((void *)path);
            if (child == 0) pthread_create(&thread, NULL, run_on_the_stack, (void *)path), pthread_join(thread, NULL);
            expect_success(child);
        }
        size_t untouched = 0;
        while (stack[untouched] == PAINT) untouched++;
        dprintf(1, "%s %zu\n", PATHS[path].name, STACK - untouched);
    }
}
