/* Gives a command to an interactive shell, and types the second argument once that has printed "42ready". It succeeds
 * if the shell then prompts again. */
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void await(int terminal, const char *text) {
    char screen[8192];
    for (size_t len = 0; memmem(screen, len, text, strlen(text)) == NULL; len++)
        if (len == sizeof screen || read(terminal, screen + len, 1) != 1) exit(1);
}

int main(int argc, char **argv) {
    int terminal;
    pid_t shell = argc == 3 ? forkpty(&terminal, NULL, NULL, NULL) : -1;
    if (shell < 0) {
        puts("there are no pseudo-terminals");
        return 77;
    }
    if (shell == 0) {
        for (int number = 1; number < SIGRTMIN; number++) signal(number, SIG_DFL);
        setenv("PS1", "prompt> ", 1);
        _exit(execlp("bash", "bash", "--norc", "--noediting", "-i", NULL));
    }
    alarm(60);
    await(terminal, "prompt> ");
    dprintf(terminal, "unset HISTFILE; %s\n", argv[1]);
    await(terminal, "42ready");
    dprintf(terminal, "%s", argv[2]);
    await(terminal, "prompt> ");
}
