/* Takes the steps that its arguments name, in order. Each one gives report, status or doctor something to explain. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { SIZE = 32 << 20 };

/* musl's headers and a 32-bit build may lack the kernel's own, so what they define is spelt out. */
struct instruction { unsigned short code; unsigned char if_true, if_false; unsigned value; };
struct filter { unsigned short length; struct instruction *code; };
enum { LOAD = 0x20, JUMP_IF_EQUAL = 0x15, RETURN = 0x06, ALLOW = 0x7fff0000, FAIL_WITH = 0x50000, MODE_FILTER = 2 };
enum { ADVICE_OFFSET = 32, COLLAPSE = 25, USER_MODE_ONLY = 1, SET_MDWE = 65 };
#define KILL 0x80000000u

static void check(int ok, const char *what) {
    if (!ok) {
        perror(what);
        exit(1);
    }
}

static char *map(size_t size, int sharing) {
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    check(memory != MAP_FAILED, "mmap");
    return memory;
}

static void fill_advised(int advice) {
    char *memory = map(SIZE, MAP_PRIVATE);
    check(madvise(memory, SIZE, advice) == 0, "madvise");
    memset(memory, 1, SIZE);
}

static void on_collapse(unsigned action) {
    struct instruction code[] = {
        {LOAD, 0, 0, 0},
        {JUMP_IF_EQUAL, 0, 3, SYS_madvise},
        {LOAD, 0, 0, ADVICE_OFFSET},
        {JUMP_IF_EQUAL, 0, 1, COLLAPSE},
        {RETURN, 0, 0, action},
        {RETURN, 0, 0, ALLOW},
    };
    struct filter filter = {sizeof code / sizeof *code, code};
    check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, MODE_FILTER, &filter) == 0, "seccomp");
}

static void take(const char *step) {
    if (!strcmp(step, "fill")) {
        for (int i = 0; i < SIZE / 1000; i++) memset(malloc(1000), 1, 1000);
    } else if (!strcmp(step, "sparse")) {
        char *memory = map(16 * (size_t)SIZE, MAP_PRIVATE);
        for (size_t at = 0; at < 16 * (size_t)SIZE; at += 1 << 18) memory[at] = 1;
    } else if (!strcmp(step, "advise-huge")) {
        fill_advised(MADV_HUGEPAGE);
    } else if (!strcmp(step, "advise-small")) {
        fill_advised(MADV_NOHUGEPAGE);
    } else if (!strcmp(step, "share")) {
        memset(map(SIZE, MAP_SHARED), 1, SIZE);
    } else if (!strcmp(step, "give-back")) {
        char *memory = memset(map(SIZE, MAP_PRIVATE), 1, SIZE);
        for (size_t at = 0; at < SIZE; at += 1 << 20) check(madvise(memory + at, 4096, MADV_DONTNEED) == 0, "madvise");
    } else if (!strcmp(step, "userfaultfd")) {
        check(syscall(SYS_userfaultfd, USER_MODE_ONLY) >= 0, "userfaultfd");
    } else if (!strcmp(step, "deny-new-code")) {
        check(prctl(SET_MDWE, 1, 0, 0, 0) == 0, "prctl");
    } else if (!strcmp(step, "burn")) {
        for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 10;) {}
    } else if (!strcmp(step, "disable-thp")) {
        check(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0, "prctl");
    } else if (!strcmp(step, "refuse-collapse")) {
        on_collapse(FAIL_WITH | EINVAL);
    } else if (!strcmp(step, "kill-on-collapse")) {
        on_collapse(KILL);
    } else if (!strcmp(step, "odd-name")) {
        check(prctl(PR_SET_NAME, "a\xff) \033[2J\n") == 0, "prctl");
    } else if (!strcmp(step, "chdir")) {
        check(chdir("/") == 0, "chdir");
    } else if (!strcmp(step, "failed-exec")) {
        execl("/dev/null", "nothing", (char *)NULL);
    } else if (!strcmp(step, "fork")) {
        check(fork() >= 0, "fork");
    } else if (!strcmp(step, "wait")) {
        char byte;
        check(write(1, "ready\n", 6) == 6 && read(0, &byte, 1) >= 0, "wait");
    } else if (!strcmp(step, "kill")) {
        raise(SIGKILL);
    } else if (!strcmp(step, "_exit")) {
        _exit(0);
    } else {
        errno = EINVAL;
        check(0, step);
    }
}

static void take_all(char **steps);

/* A join returns a moment before the kernel shows the main thread as a zombie, so this asks /proc. */
static void *outlive_main(void *steps) {
    for (char state = 0; state != 'Z'; usleep(1000)) {
        FILE *stat = fopen("/proc/self/stat", "r");
        check(stat != NULL && fscanf(stat, "%*d %*s %c", &state) == 1 && fclose(stat) == 0, "stat");
    }
    take_all(steps);
    exit(0);
}

static void take_all(char **steps) {
    for (; *steps != NULL; steps++) {
        if (!strcmp(*steps, "exec")) check(execvp(steps[1], steps + 1) == 0, "exec");
        if (!strcmp(*steps, "end-main-thread")) {
            check(pthread_create(&(pthread_t){0}, NULL, outlive_main, steps + 1) == 0, "pthread_create");
            pthread_exit(NULL);
        }
        take(*steps);
    }
}

int main(int argc, char **argv) {
    if (argc > 0) take_all(argv + 1);
    return 0;
}
