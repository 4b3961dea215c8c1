/* Prints whose allocator serves it. With EARLY, it allocates before the C library has an environment. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

static void *early_block;

#ifdef EARLY
static void allocate_early(void) { early_block = malloc(10); }
__attribute__((section(".preinit_array"), used)) static void (*const early)(void) = allocate_early;
#else
__attribute__((constructor)) static void allocate_early(void) { early_block = malloc(10); }
#endif

int main(void) {
    free(realloc(early_block, 5000));
    /* glibc's smallest block has 24 bytes. */
    void *block = malloc(1);
    puts(malloc_usable_size(block) == 24 ? "glibc" : "other");
    free(block);
    return 0;
}
