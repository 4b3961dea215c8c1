/* Runs a command in a mount namespace where a folder is empty. Arguments: the folder, then the command. */
#include <sched.h>
#include <sys/mount.h>

#include "../hazard.h"

int main(int argc, char **argv) {
    CHECK(argc > 2);
    if (unshare(CLONE_NEWNS) != 0 && unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) skip("cannot make a mount namespace");
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 || mount("none", argv[1], "tmpfs", 0, NULL) != 0)
        skip("cannot mount in a new namespace");
    CHECK(execv(argv[2], argv + 2) == 0);
}
