/* A mapping made one way can be unmapped another way, also where the shim sees only one of the two calls. */
#include "hazard.h"

/* A system call that passes through no function of the C library. */
static long raw(long number, long a, long b, long c, long d, long e) {
#if defined __x86_64__
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#elif defined __aarch64__
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = 0;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
#else
    return syscall(number, a, b, c, d, e, 0L);
#endif
}

static char *map_by(int how, size_t size) {
    switch (how) {
    case 0: return map(size);
    case 1: return mmap64(NULL, size, READ_WRITE, ANONYMOUS, -1, 0);
    case 2: return (char *)syscall(SYS_mmap, 0L, size, (long)READ_WRITE, (long)ANONYMOUS, -1L, 0L);
    default: return (char *)raw(SYS_mmap, 0, size, READ_WRITE, ANONYMOUS, -1);
    }
}

static long unmap_by(int how, char *start, size_t size) {
    switch (how) {
    case 0: return munmap(start, size);
    case 1: return syscall(SYS_munmap, start, size);
    default: return raw(SYS_munmap, (long)start, size, 0, 0, 0);
    }
}

int main(void) {
    warm_up();
    EACH_SIZE(size)
        for (int pair = 0; pair < 4 * 3; pair++) {
            char *mapping = map_by(pair / 3, size);
            CHECK(holds(mapping, size, 0));
            CHECK(unmap_by(pair % 3, fill(mapping, size, 1), size) == 0 && is_unmapped(mapping, size));
        }
}
