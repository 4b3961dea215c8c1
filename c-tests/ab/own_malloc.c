// A program with its own malloc, as rustc has, which takes precedence over a preloaded one.
#include <stddef.h>
#include <time.h>

void *malloc(size_t size) {
    static _Alignas(16) char arena[1 << 20];
    static size_t used;
    size = (size + 15) & ~(size_t)15;
    return size > sizeof arena - used ? NULL : arena + (used += size) - size;
}

void free(void *block) { (void)block; }

int main(void) {
    while (clock() < CLOCKS_PER_SEC / 2) {}
    return 0;
}
