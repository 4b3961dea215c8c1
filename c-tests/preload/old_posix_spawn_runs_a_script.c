/* A program linked before glibc 2.15 gets the versions of posix_spawn and posix_spawnp that give a file of unknown
 * format to the shell. */
#include <spawn.h>

#include "hazard.h"

/* AArch64 has only the later versions, which fail. */
#ifdef __x86_64__
__asm__(".symver posix_spawn, posix_spawn@GLIBC_2.2.5");
__asm__(".symver posix_spawnp, posix_spawnp@GLIBC_2.2.5");
#endif

static void run_with(__typeof__(posix_spawn) *spawn) {
    pid_t child;
    int error = spawn(&child, "./script", NULL, NULL, (char *[]){"./script", NULL}, environ);
    dprintf(1, "error %d\n", error);
    if (error == 0) expect_success(child);
}

int main(void) {
    int script = open("script", O_WRONLY | O_CREAT, 0700);
    CHECK(dprintf(script, "echo the script ran >&2\n") > 0 && close(script) == 0);
    run_with(posix_spawn);
    run_with(posix_spawnp);
}
