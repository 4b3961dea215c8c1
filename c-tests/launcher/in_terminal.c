/* Runs print_signals, through the given command, on a terminal. Types Ctrl-C, and prints the signals it reports. */
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int master;
    pid_t child = argc > 1 ? forkpty(&master, NULL, NULL, NULL) : -1;
    if (child < 0) {
        puts("there are no pseudo-terminals");
        return 77;
    }
    if (child == 0) {
        execv(argv[1], argv + 1);
        _exit(1);
    }
    struct termios modes;
    tcgetattr(master, &modes);
    modes.c_lflag = (modes.c_lflag & ~ECHO) | NOFLSH;
    tcsetattr(master, TCSANOW, &modes);

    FILE *screen = fdopen(master, "r");
    int number;
    if (fscanf(screen, "%d", &number) != 1)
        return 1;
    /* A launcher that is stopped cannot pass on a second SIGINT early enough for it to merge with the first. */
    kill(child, SIGSTOP);
    waitpid(child, NULL, WUNTRACED);
    if (write(master, &modes.c_cc[VINTR], 1) != 1)
        return 1;
    while (fscanf(screen, "%d", &number) == 1 && number != SIGRTMAX) {
        printf("%d\n", number);
        kill(child, SIGCONT);
        kill(child, SIGRTMAX);
    }
    char rest[256];
    while (fgets(rest, sizeof rest, screen)) {}
    int status;
    return waitpid(child, &status, 0) != child || status != 0;
}
