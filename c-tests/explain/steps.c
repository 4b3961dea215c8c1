/* Takes the steps that its arguments name, in order. Each one gives report, status or doctor something to explain. */
#include <alloca.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { SIZE = 32 << 20 };

/* musl's headers and a 32-bit build may lack the kernel's own, so what they define is spelt out. */
struct instruction { unsigned short code; unsigned char if_true, if_false; unsigned value; };
struct filter { unsigned short length; struct instruction *code; };
enum { LOAD = 0x20, JUMP_IF_EQUAL = 0x15, JUMP_UNLESS_LESS = 0x35, RETURN = 0x06 };
enum { ALLOW = 0x7fff0000, FAIL_WITH = 0x50000, MODE_FILTER = 2 };
enum { LENGTH_OFFSET = 24, ADVICE_OFFSET = 32, COLLAPSE = 25, USER_MODE_ONLY = 1, SET_MDWE = 65 };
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

static void on_collapse(unsigned action, unsigned least_length) {
    struct instruction code[] = {
        {LOAD, 0, 0, 0},
        {JUMP_IF_EQUAL, 0, 5, SYS_madvise},
        {LOAD, 0, 0, LENGTH_OFFSET},
        {JUMP_UNLESS_LESS, 0, 3, least_length},
        {LOAD, 0, 0, ADVICE_OFFSET},
        {JUMP_IF_EQUAL, 0, 1, COLLAPSE},
        {RETURN, 0, 0, action},
        {RETURN, 0, 0, ALLOW},
    };
    struct filter filter = {sizeof code / sizeof *code, code};
    check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, MODE_FILTER, &filter) == 0, "seccomp");
}

/* Pieces of 256 KiB, each between two that cannot be touched. */
static void scatter(void) {
    char *memory = mmap(NULL, 2 * SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t at = 0; at < 2 * SIZE; at += 2 << 18) {
        check(mprotect(memory + at, 1 << 18, PROT_READ | PROT_WRITE) == 0, "mprotect");
        memset(memory + at, 1, 1 << 18);
    }
}

/* The shim leaves executable memory alone, as it must leave what it cannot see. */
static char *map_unseen(void) {
    char *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check(memory != MAP_FAILED && mprotect(memory, SIZE, PROT_READ | PROT_WRITE) == 0, "mmap");
    return memset(memory, 1, SIZE);
}

static void fill_file(void) {
    FILE *file = fopen("data", "w+");
    check(file != NULL && ftruncate(fileno(file), SIZE) == 0, "data");
    char *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(file), 0);
    check(memory != MAP_FAILED, "mmap");
    memset(memory, 1, SIZE);
}

static int huge_kib(void) {
    FILE *rollup = fopen("/proc/self/smaps_rollup", "r");
    int kib = 0;
    for (char line[128]; fgets(line, sizeof line, rollup) != NULL;) sscanf(line, "AnonHugePages: %d", &kib);
    fclose(rollup);
    return kib;
}

/* The watcher leaves when it has done its work. The folder has a link for each thread. */
static void await_watcher(void) {
    struct stat threads;
    for (int naps = 0; naps < 6000 && stat("/proc/self/task", &threads) == 0 && threads.st_nlink > 2 + 1; naps++)
        usleep(10000);
}

static void *sleep_on(void *nothing) {
    for (;;) pause();
    return nothing;
}

/* As servers do it, over the first argument and the environment. */
static void retitle(void) {
    for (char **variable = environ; *variable != NULL; variable++) memset(*variable, 0, strlen(*variable));
    strncpy(program_invocation_name, "on :/a/b.sock", strlen(program_invocation_name));
}

static void take(const char *step) {
    static char *latest;
    if (!strcmp(step, "fill")) {
        for (int i = 0; i < SIZE / 1000; i++) memset(malloc(1000), 1, 1000);
    } else if (!strcmp(step, "sparse")) {
        char *memory = map(16 * (size_t)SIZE, MAP_PRIVATE);
        for (size_t at = 0; at < 16 * (size_t)SIZE; at += 1 << 18) memory[at] = 1;
    } else if (!strcmp(step, "map")) {
        latest = memset(map(SIZE, MAP_PRIVATE), 1, SIZE);
    } else if (!strcmp(step, "reserve")) {
        map(SIZE, MAP_PRIVATE);
    } else if (!strcmp(step, "await-watcher")) {
        await_watcher();
    } else if (!strcmp(step, "half")) {
        char *memory = map(2 * SIZE, MAP_PRIVATE);
        for (size_t at = 0; at < 2 * SIZE; at += 2 << 12) memory[at] = 1;
    } else if (!strcmp(step, "await-huge")) {
        for (int naps = 0; naps < 600 && huge_kib() < SIZE / 4 * 3 >> 10; naps++) usleep(100000);
    } else if (!strcmp(step, "dab")) {
        for (size_t at = 0; at < SIZE; at += 1 << 20) latest[at] = 2;
    } else if (!strcmp(step, "scatter")) {
        scatter();
    } else if (!strcmp(step, "map-unseen")) {
        map_unseen();
    } else if (!strcmp(step, "advise-late")) {
        check(madvise(map_unseen(), SIZE, MADV_HUGEPAGE) == 0, "madvise");
    } else if (!strcmp(step, "map-file")) {
        fill_file();
    } else if (!strcmp(step, "deep")) {
        memset(alloca(6 << 20), 1, 6 << 20);
    } else if (!strcmp(step, "free-some")) {
        static char *blocks[SIZE >> 16];
        for (int i = 0; i < SIZE >> 16; i++) blocks[i] = memset(malloc(1 << 16), 1, 1 << 16);
        for (int i = 0; i < SIZE >> 16; i += 2) free(blocks[i]);
    } else if (!strcmp(step, "retitle")) {
        retitle();
    } else if (!strcmp(step, "be-nobody")) {
        check(setgid(65534) == 0 && setuid(65534) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0, "setuid");
    } else if (!strcmp(step, "refill-in-child")) {
        if (fork() == 0) exit(memset(latest, 2, SIZE) == NULL);
        check(wait(NULL) > 0, "wait");
    } else if (!strcmp(step, "segment")) {
        int id = shmget(IPC_PRIVATE, SIZE, 0600);
        latest = shmat(id, NULL, 0);
        check(latest != (void *)-1 && shmctl(id, IPC_RMID, NULL) == 0, "shmat");
        memset(latest, 1, SIZE);
    } else if (!strcmp(step, "start-thread")) {
        check(pthread_create(&(pthread_t){0}, NULL, sleep_on, NULL) == 0, "pthread_create");
    } else if (!strcmp(step, "fork-sleeper")) {
        if (fork() == 0) _exit(prctl(PR_SET_PDEATHSIG, SIGKILL) || sleep(60));
    } else if (!strcmp(step, "advise-huge")) {
        fill_advised(MADV_HUGEPAGE);
    } else if (!strcmp(step, "advise-small")) {
        fill_advised(MADV_NOHUGEPAGE);
    } else if (!strcmp(step, "share")) {
        latest = memset(map(SIZE, MAP_SHARED), 1, SIZE);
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
        on_collapse(FAIL_WITH | EINVAL, 0);
    } else if (!strcmp(step, "starve-collapse")) {
        on_collapse(FAIL_WITH | ENOMEM, 1);
    } else if (!strcmp(step, "kill-on-collapse")) {
        on_collapse(KILL, 0);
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
