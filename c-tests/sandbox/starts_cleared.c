/* Runs `env` with only OWN=1, and perhaps one more variable, in its environment. Arguments: the call to start it with,
 * the process to call it in (self, fork or vfork), and that variable. */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *call;
static char *list[] = {"OWN=1", NULL, NULL};

static int is(const char *name) { return strcmp(call, name) == 0; }

/* Returns an error number, or 0 once a child has run. */
static int start(char *path) {
    char *words[] = {"env", NULL};
    pid_t child;
    int error = -1;
    if (is("execve")) execve(path, words, list);
    if (is("execvpe")) execvpe(path, words, list);
    if (is("fexecve")) fexecve(open(path, O_RDONLY | O_CLOEXEC), words, list);
    if (is("execveat")) execveat(AT_FDCWD, path, words, list, 0);
    if (is("SYS_execve")) syscall(SYS_execve, path, words, list);
    if (is("SYS_execveat")) syscall(SYS_execveat, AT_FDCWD, path, words, list, 0);
    if (is("execle")) execle(path, "env", NULL, list);
    if (is("long-execle")) execle(path, "env", "-uA", "-uB", "-uC", "-uD", "-uE", "-uF", "-uG", "-uH", NULL, list);
    if (is("posix_spawn")) error = posix_spawn(&child, path, NULL, NULL, words, list);
    if (is("posix_spawnp")) error = posix_spawnp(&child, path, NULL, NULL, words, list);
    if (is("execv")) environ = list, execv(path, words);
    if (is("execvp")) environ = list, execvp(path, words);
    if (is("execl")) environ = list, execl(path, "env", NULL);
    if (is("execlp")) environ = list, execlp(path, "env", NULL);
    if (is("system")) environ = list, error = system(path) ? ENOENT : 0;
    if (is("popen")) environ = list, error = pclose(popen(path, "w")) ? ENOENT : 0;
    return error < 0 ? errno : error;
}

/* The kernel refuses a list or a string that cannot be read, and the caller lives on. */
static int survives_bad_addresses(void) {
    char *page = mmap(NULL, 1 << 17, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *end = page + (1 << 16);
    mprotect(end, 1 << 16, PROT_NONE);
    memset(page, 'A', 1 << 16);
    char *words[] = {"env", NULL}, *unreadable[] = {end, NULL}, *unended[] = {end - 8, NULL};
    char **lists[] = {(char **)end, unreadable, unended};
    for (int at = 0; at < 3; at++)
        if (execve("/usr/bin/env", words, lists[at]) != -1 || errno != EFAULT) return 0;
    return 1;
}

int main(int argc, char **argv) {
    if (argc < 3 || !survives_bad_addresses()) return 2;
    char **original = environ;
    call = argv[1], list[1] = argv[3];
    if (start("/missing") != (is("fexecve") ? EINVAL : ENOENT)) return 3;
    /* A program may free or change its own list, so a call must not leave another in its place. */
    if (environ != list && environ != original) return 4;
    pid_t child = strcmp(argv[2], "self") == 0 ? 0 : strcmp(argv[2], "fork") == 0 ? fork() : vfork();
    if (child == 0) {
        int error = start("/usr/bin/env");
        wait(NULL);
        _exit(error);
    }
    int status;
    return wait(&status) != child || status != 0;
}
