// Many processes read one byte of every 2 MiB of memory that nothing has written.
#include <stddef.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PROCESSES = 72, STEP = 2 << 20, STEPS = 1024 };

static int scan(void) {
    size_t bytes = (size_t)STEP * STEPS;
    volatile char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) return 1;
    int seen = 0;
    for (size_t offset = 0; offset < bytes; offset += STEP) seen |= memory[offset];
    return seen;
}

int main(void) {
    int status, succeeded = 0;
    for (int child = 0; child < PROCESSES; child++) {
        if (fork() == 0) _exit(scan());
    }
    while (wait(&status) > 0) succeeded += status == 0;
    return succeeded != PROCESSES;
}
