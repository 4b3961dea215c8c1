/* The process ends with the program's last thread. Argument: "alone" or "last" for pthread_exit without or with
 * another thread, or "raw" for the exit system call. */
#include "churn.h"

static void *outlive(void *main_thread) {
    CHECK(pthread_join((pthread_t)main_thread, NULL) == 0);
    warm_up();
    churn_for(2);
    puts("flushed at exit");
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t thread;
    warm_up();
    if (strcmp(argv[argc - 1], "raw") == 0) syscall(SYS_exit, 0);
    if (strcmp(argv[argc - 1], "last") == 0) CHECK(pthread_create(&thread, NULL, outlive, (void *)pthread_self()) == 0);
    pthread_exit(NULL);
}
