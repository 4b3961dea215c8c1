/* Every form of exec passes on its arguments and environment, and returns its errno when it fails. The program runs
 * itself once by each form, with more arguments than fit in registers. */
#include "hazard.h"

#define ARGUMENTS self, next, "b", "", "d", "e", "f", "g", "h", "i", "last", NULL

static int exec_by(int form, const char *path, char *self, char **environment) {
    char next[] = {'1' + form, '\0'}, *arguments[] = {ARGUMENTS};
    switch (form) {
    case 0: return execl(path, ARGUMENTS);
    case 1: return execlp(path, ARGUMENTS);
    case 2: return execle(path, ARGUMENTS, environment);
    case 3: return execv(path, arguments);
    case 4: return execvp(path, arguments);
    case 5: return execve(path, arguments, environment);
    case 6: return execvpe(path, arguments, environment);
    case 7: return fexecve(open(path, O_RDONLY | O_CLOEXEC), arguments, environment);
    default: exit(0);
    }
}

int main(int argc, char **argv) {
    int form = argc > 1 ? atoi(argv[1]) : 0;
    size_t count = 0;
    while (environ[count] != NULL) count++;
    char *environment[count + 2];
    memcpy(environment + 1, environ, (count + 1) * sizeof *environ);
    environment[0] = "GIVEN=yes";
    for (int at = 1; at < argc; at++) printf("%s,", argv[at]);
    printf("%s\n", getenv("GIVEN") ? "given" : "inherited");

    warm_up();
    CHECK(SHOW(exec_by(form, "/no/such/program", argv[0], environment) == -1));
    CHECK(calloc(1, PROBATION) != NULL && fflush(stdout) == 0);
    unsetenv("GIVEN");
    CHECK(exec_by(form, argv[0], argv[0], environment) == 0);
}
