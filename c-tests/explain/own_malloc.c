/* Brings its own malloc, and waits for the end of stdin. */
#include <string.h>
#include <unistd.h>

static _Alignas(16) char pool[1 << 20];
static size_t used;

void *malloc(size_t size) {
    if (size > sizeof pool - used) return NULL;
    void *block = pool + used;
    used += (size + 15) & ~(size_t)15;
    return block;
}

void *calloc(size_t count, size_t size) { return malloc(count * size); }

void *realloc(void *old, size_t size) {
    void *block = malloc(size);
    return block && old ? memmove(block, old, size) : block;
}

void free(void *block) { (void)block; }

int main(void) {
    char byte;
    return write(1, "ready\n", 6) != 6 || read(0, &byte, 1) < 0;
}
