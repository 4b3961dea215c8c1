/* Memory that was in the pool is protected or forked while threads write to it, directly and through the kernel. No
 * write may be lost. */
#include "pool.h"

#define SIZE (16 * MIB)
#define STRIDE (16 * PAGE)

static char *memory;
static bool stop;

static void *count_up(void *by_kernel) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    for (size_t round = 0; !__atomic_load_n(&stop, __ATOMIC_RELAXED); round++)
        for (size_t at = 0, next = round + 1; at < SIZE; at += STRIDE) {
            volatile size_t *counter = (size_t *)(memory + at) + (by_kernel != NULL);
            CHECK(*counter == round);
            if (by_kernel == NULL) *counter = next;
            else CHECK(write(ends[1], &next, 8) == 8 && read(ends[0], (void *)counter, 8) == 8);
        }
    return NULL;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    for (int round = 0; round < 4; round++) {
        pthread_t writers[2];
        memory = pooled(map(SIZE), SIZE), stop = false;
        for (size_t at = 0; at < SIZE; at += 4 * KIB) memory[at + 64] = 1;
        for (size_t at = 0; at < COUNT(writers); at++) CHECK(pthread_create(&writers[at], NULL, count_up, (void *)at) == 0);
        usleep(10000);
        if (strcmp(argv[1], "fork") == 0) {
            pid_t child = fork();
            if (child == 0) _exit(!holds(memory + 64, SIZE, 1));
            expect_success(child);
        } else {
            for (size_t at = PAGE; at < SIZE; at += MIB) CHECK(mprotect(memory + at, PAGE, PROT_READ) == 0);
        }
        usleep(10000);
        __atomic_store_n(&stop, true, __ATOMIC_RELAXED);
        for (size_t at = 0; at < COUNT(writers); at++) CHECK(pthread_join(writers[at], NULL) == 0);
        CHECK(page_size_at(memory + SIZE / 2) == PAGE && munmap(memory, SIZE) == 0);
    }
}
