/* Each program here uses memory in one shape, and then prints what the kernel says of it as "name value" lines.
 * Its first argument is the size in MiB, and its second the milliseconds to wait before measuring. */
#pragma once
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define BLOCK (2 * MIB)
#define REQUIRE(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

/* Says that this host cannot run the program. */
_Noreturn static inline void skip(const char *reason) {
    puts(reason);
    exit(77);
}

/* Each program defines this. */
static void shape(size_t total);

static inline char *map_with(void *address, size_t size, int protection, int flags) {
    char *memory = mmap(address, size, protection, MAP_ANONYMOUS | flags, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    return memory;
}

static inline char *map(size_t size) { return map_with(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE); }

static inline void *fill(void *memory, size_t size) {
    REQUIRE(memory);
    return memset(memory, 0x5a, size);
}

static inline void touch_each_block(char *memory, size_t size) {
    REQUIRE(memory);
    for (size_t offset = 0; offset < size; offset += BLOCK) memory[offset] = 1;
}

static inline void small_mallocs(size_t total) {
    for (size_t used = 0, size = 24; used < total; used += size + 8, size = 24 + (size * 7 + 16) % 480)
        fill(malloc(size), size);
}

static inline void small_mmaps(size_t total) {
    for (size_t used = 0, size = 5000; used < total; used += size, size = 5000 + size * 31 % (300 * KIB - 1))
        fill(map(size), size);
}

/* Half in the heap and half in one mapping, which is filled no faster than a program that computes would fill it. */
static inline void heap_and_mapping(size_t total) {
    small_mallocs(total / 2);
    char *memory = map(total / 2);
    for (size_t offset = 0; offset < total / 2; offset += MIB) fill(memory + offset, MIB), usleep(500);
}

static inline void drop_root(void) {
    if (setuid(65534) != 0) skip("changing IDs needs root");
}

struct share {
    void (*use)(size_t);
    size_t size;
};

static inline void *use_share(void *share) {
    ((struct share *)share)->use(((struct share *)share)->size);
    return NULL;
}

static inline void in_four_threads(void (*use)(size_t), size_t total) {
    pthread_t threads[4];
    struct share share = {use, total / 4};
    for (int i = 0; i < 4; i++) REQUIRE(!pthread_create(&threads[i], NULL, use_share, &share));
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
}

/* The sum of the numbers on a file's lines that start with the label. With no label, the number of lines. */
static inline size_t sum_of(const char *path, const char *label) {
    FILE *file = fopen(path, "r");
    REQUIRE(file);
    size_t sum = 0;
    for (char line[512]; fgets(line, sizeof line, file);)
        sum += !label ? 1 : strncmp(line, label, strlen(label)) ? 0 : strtoul(line + strlen(label), NULL, 10);
    fclose(file);
    return sum;
}

static inline size_t smaps(const char *label) { return sum_of("/proc/self/smaps_rollup", label) * KIB; }

int main(int argc, char **argv) {
    shape((argc > 1 ? strtoul(argv[1], NULL, 10) : 300) * MIB);
    if (argc > 2) usleep(1000 * atoi(argv[2]));
    /* The watcher takes longer on a loaded machine, so a test may say what it waits for. */
    const char *most = getenv("AWAIT_ANON"), *least = getenv("AWAIT_HUGE");
    for (int i = 0; i < 200 && most && smaps("Anonymous:") > strtoul(most, NULL, 10); i++) usleep(25 * 1000);
    for (int i = 0; i < 200 && least && smaps("AnonHugePages:") + smaps("ShmemPmdMapped:") < strtoul(least, NULL, 10); i++)
        usleep(25 * 1000);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("anon %zu\nhuge %zu\n", smaps("Anonymous:"), smaps("AnonHugePages:"));
    printf("shared %zu\nshared_huge %zu\n", smaps("Pss_Shmem:"), smaps("ShmemPmdMapped:"));
    printf("file_huge %zu\nfaults %ld\n", smaps("FilePmdMapped:"), usage.ru_minflt);
    printf("threads %zu\n", sum_of("/proc/self/status", "Threads:"));
    printf("mappings %zu\n", sum_of("/proc/self/maps", NULL));
    /* A cgroup's count of the memory charged to it. */
    if (getenv("CHARGED_FILE")) printf("charged %zu\n", sum_of(getenv("CHARGED_FILE"), ""));
    return 0;
}
