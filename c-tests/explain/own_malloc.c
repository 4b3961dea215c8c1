/* Brings its own malloc, which gets memory without libc. With an argument it fills some, and waits for stdin to end. */
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

void *malloc(size_t size) {
    size_t start = (syscall(SYS_brk, 0) + 15) & ~(size_t)15;
    return (size_t)syscall(SYS_brk, start + size) == start + size ? (void *)start : NULL;
}

void *calloc(size_t count, size_t size) { return malloc(count * size); }

void *realloc(void *old, size_t size) {
    void *block = malloc(size);
    return block && old ? memmove(block, old, size) : block;
}

void free(void *block) { (void)block; }

int main(int argc, char **argv) {
    char byte;
    if (argc > 1 && *argv[1]) memset(malloc(32 << 20), 1, 32 << 20);
    return write(1, "ready\n", 6) != 6 || read(0, &byte, 1) < 0;
}
