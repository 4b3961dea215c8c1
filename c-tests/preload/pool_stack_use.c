/* Prints how many bytes of stack each call takes that puts memory into the pool, or moves it out. */
#include <sys/shm.h>
#include <ucontext.h>

#include "pool.h"

#define SIZE (40 * MIB)

static char stack[64 * KIB], *memory;

static void map_large(void) { memory = map(SIZE); }
static void discard(void) { CHECK(madvise(memory + PAGE, PAGE, MADV_DONTNEED) == 0); }
static void protect(void) { CHECK(mprotect(memory + 3 * MIB, PAGE, PROT_READ) == 0); }
static void map_over(void) { map_with(memory + 5 * MIB, 7 * MIB, READ_WRITE, ANONYMOUS | MAP_FIXED); }
static void remap(void) { CHECK(mremap(memory + 20 * MIB, MIB, 2 * MIB, MREMAP_MAYMOVE) != MAP_FAILED); }
static void unmap(void) { CHECK(syscall(SYS_munmap, memory + MIB, SIZE - MIB) == 0); }
static void allocate_large(void) { CHECK((memory = calloc(1, SIZE)) != NULL); }
static void reallocate(void) { CHECK((memory = realloc(memory, 2 * SIZE)) != NULL); }
static void free_large(void) { free(memory); }
static void trim(void) { malloc_trim(0); }

static void grow_heap(void) {
    for (int block = 0; block < 256; block++) CHECK((memory = malloc(64 * KIB)) != NULL);
}

static void attach(void) {
    int id = shmget(IPC_PRIVATE, SIZE, 0600);
    if (id < 0) skip("SysV shared memory is not available");
    memory = shmat(id, NULL, 0);
    CHECK(shmctl(id, IPC_RMID, NULL) == 0 && shmdt(memory) == 0);
}

static void start_child(void) {
    pid_t child = fork();
    if (child == 0) _exit(0);
    expect_success(child);
}

static void *idle(void *nothing) { return nothing; }
static void start_thread(void) { CHECK(pthread_create(&(pthread_t){0}, NULL, idle, NULL) == 0); }

#define MEASURE(routine) measure(#routine, routine)

static void measure(const char *name, void (*routine)(void)) {
    ucontext_t here, there;
    CHECK(getcontext(&there) == 0);
    there.uc_stack = (stack_t){.ss_sp = memset(stack, 0x5a, sizeof stack), .ss_size = sizeof stack}, there.uc_link = &here;
    makecontext(&there, routine, 0);
    CHECK(swapcontext(&here, &there) == 0);
    size_t blank = 0;
    while (stack[blank] == 0x5a) blank++;
    dprintf(1, "%s %zu\n", name, sizeof stack - blank);
}

int main(void) {
    MEASURE(map_large), pooled(memory, SIZE);
    MEASURE(discard), MEASURE(protect), MEASURE(map_over), MEASURE(remap), MEASURE(unmap);
    MEASURE(allocate_large), pooled(memory, SIZE);
    MEASURE(reallocate), MEASURE(free_large);
    MEASURE(grow_heap), pooled(memory - 4 * MIB, 0);
    MEASURE(trim), MEASURE(attach);
    map_large(), MEASURE(start_child);
    map_large(), MEASURE(start_thread);
}
