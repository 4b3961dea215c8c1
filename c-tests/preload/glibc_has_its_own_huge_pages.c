/* glibc may have a setting that is not in the environment: with hugetlb=2 its arenas have another size, and with
 * hugetlb=1 it advises its own memory, and that advice must stay. The harness sets the tunable, and this hides it. */
#include "hazard.h"
#include "vm_flags.h"

static void hide_tunables(int argc, char **argv, char **variables) {
    (void)argc, (void)argv;
    for (; *variables != NULL; variables++)
        if (strncmp(*variables, "GLIBC_TUNABLES=", 15) == 0) **variables = 'X';
}
__attribute__((section(".preinit_array"), used)) static void (*const early)(int, char **, char **) = hide_tunables;

static void *fill_an_arena(void *unused) {
    for (int block = 0; block < 1200; block++) fill(malloc(60 * KIB), 60 * KIB, 1);
    return unused;
}

int main(void) {
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) CHECK(pthread_create(&threads[i], NULL, fill_an_arena, NULL) == 0);
    for (int i = 0; i < 2; i++) CHECK(pthread_join(threads[i], NULL) == 0);
    char *sparse = malloc(128 * MIB);
    bool was_advised = has_flag(sparse, " hg");
    for (size_t at = 0; at < 128 * MIB; at += 2 * MIB) sparse[at] = 1;
    usleep(200 * 1000);
    CHECK(getenv("IS_ADVISED_BY_GLIBC") == NULL || has_flag(sparse, " hg") == was_advised);
    if (getenv("IS_ADVISED_BY_GLIBC") != NULL) printf("advised: %d\n", has_flag(sparse, " hg"));
}
