/* Loads big_text.c as the library that its first argument names. With a second argument, it starts a thread first. */
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

static void *sleep_on(void *nothing) {
    for (;;) pause();
    return nothing;
}

int main(int argc, char **argv) {
    if (argc > 2 && pthread_create(&(pthread_t){0}, NULL, sleep_on, NULL) != 0) return 1;
    void *library = dlopen(argv[1], RTLD_NOW);
    const volatile char *code = library == NULL ? NULL : dlsym(library, "_ZN4deep6middleEi");
    if (code == NULL) return 1;
    for (int at = -(4 << 20); at < 4 << 20; at += 4096) (void)code[at];
    return 0;
}
