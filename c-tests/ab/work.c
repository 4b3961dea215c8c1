// Uses as much memory and CPU time as its environment says, whatever the machine's speed or load. It then holds the
// memory asleep, which leaves the cores to whoever is measuring it.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long setting(const char *name) {
    const char *value = getenv(name);
    return value ? atol(value) : 0;
}

int main(void) {
    size_t bytes = (size_t)setting("WORK_MIB") << 20;
    if (bytes) {
        char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (memory == MAP_FAILED) return 1;
        madvise(memory, bytes, setting("WORK_HUGE") ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
        memset(memory, 1, bytes);
    }
    for (long forks = setting("WORK_FORKS"); forks > 0 && fork() != 0; forks--) {}
    for (clock_t start = clock(); (clock() - start) * 1000 / CLOCKS_PER_SEC < setting("WORK_MS");) {}
    usleep(setting("WORK_HOLD_MS") * 1000);
    while (wait(NULL) > 0) {}
    return 0;
}
