/* Has one function in the middle of 8 MiB of code. It prints the function's address, then runs it until stdin ends. */
#include <link.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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

/* The tests count on a PIE's code being misaligned, and one random address in 512 is not. */
static int is_aligned_by_chance(void) {
    extern const ElfW(Ehdr) __ehdr_start;
    const ElfW(Phdr) *code = (const void *)((size_t)&__ehdr_start + __ehdr_start.e_phoff);
    while (code->p_type != PT_LOAD || !(code->p_flags & PF_X)) code++;
    return __ehdr_start.e_type == ET_DYN && ((size_t)&__ehdr_start + code->p_vaddr - code->p_offset) % (2 << 20) == 0;
}

/* The watcher works on the text in its own time, and leaves when it is done. The folder has a link for each thread. */
static void wait_for_the_watcher(void) {
    struct stat threads;
    for (int naps = 0; naps < 6000 && stat("/proc/self/task", &threads) == 0 && threads.st_nlink > 2 + 1; naps++)
        usleep(10000);
}

int main(int argc, char **argv) {
    if (argc == 1 && is_aligned_by_chance()) execl(argv[0], argv[0], "again", (char *)NULL);
    /* Reading every page makes the text resident, as a long run would. */
    const volatile char *code = (const char *)middle;
    for (int at = -(4 << 20); at < 4 << 20; at += 4096) (void)code[at];
    /* The shim turns to a program's text once its heap has grown. */
    for (int i = 0; i < 8000; i++) memset(malloc(1000), 1, 1000);
    wait_for_the_watcher();
    printf("%lx\n", (unsigned long)middle);
    fflush(stdout);
    struct pollfd input = {0, POLLIN, 0};
    while (poll(&input, 1, 1) == 0) middle(1000000);
    return 0;
}
