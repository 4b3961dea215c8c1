/* Has one function in the middle of 8 MiB of code. It prints the function's address, then runs it until stdin ends. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Built with -fno-toplevel-reorder, which keeps the padding on both sides. */
__asm__(".text\n.skip 4 << 20");

/* The name that C++ would give `deep::middle(int)`. */
int middle(int rounds) __asm__("_ZN4deep6middleEi");
__attribute__((noinline)) int middle(int rounds) {
    volatile int sum = 0;
    for (int i = 0; i < rounds; i++) sum += 1;
    return sum;
}

__asm__(".text\n.skip 4 << 20");

int main(void) {
    /* Reading every page makes the text resident, as a long run would. */
    const volatile char *code = (const char *)middle;
    for (int at = -(4 << 20); at < 4 << 20; at += 4096) (void)code[at];
    /* The shim turns to a program's text once its heap has grown. */
    for (int i = 0; i < 8000; i++) memset(malloc(1000), 1, 1000);
    printf("%lx\n", (unsigned long)middle);
    fflush(stdout);
    struct pollfd input = {0, POLLIN, 0};
    while (poll(&input, 1, 1) == 0) middle(1000000);
    return 0;
}
