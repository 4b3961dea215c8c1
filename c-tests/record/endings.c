/* Changes folder, uses some memory, and ends in the way that its argument names. */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    const char *how = argc > 1 ? argv[1] : "";
    if (chdir("/")) return 1;
    free(memset(malloc(16 << 20), 1, 16 << 20));
    if (!strcmp(how, "_exit")) _exit(0);
    if (!strcmp(how, "quick_exit")) quick_exit(0);
    if (!strcmp(how, "exec")) {
        execl("/no/such/program", "none", NULL);
        execlp("true", "true", NULL);
    }
    if (!strcmp(how, "children")) {
        for (int i = 0; i < 20; i++) {
            if (fork() == 0) _exit(0);
            if (fork() == 0) _exit(execlp("true", "true", NULL));
            if (vfork() == 0) _exit(0);
        }
        while (wait(NULL) > 0) continue;
    }
    return 0;
}
