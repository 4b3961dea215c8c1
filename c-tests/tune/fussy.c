/* Burns far more CPU time on glibc's allocator than on another, where it then misbehaves as told:
 * fussy [fine | fails | differs | grows | hangs] [OUTPUT] */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifndef SLOW_MS
#define SLOW_MS 80
#endif

int main(int argc, char **argv) {
    /* glibc's smallest block has 24 bytes. */
    int is_glibc = malloc_usable_size(malloc(1)) == 24;
    const char *habit = is_glibc || argc < 2 ? "fine" : argv[1];
    if (strcmp(habit, "fails") == 0) return 3;
    if (strcmp(habit, "hangs") == 0) pause();
    if (strcmp(habit, "grows") == 0) {
        memset(malloc(64 << 20), 1, 64 << 20);
        /* Memory is polled from outside. */
        usleep(500 * 1000);
    }
    for (clock_t start = clock(); (clock() - start) * 1000 / CLOCKS_PER_SEC < (is_glibc ? SLOW_MS : 10);) {}
    FILE *output = argc > 2 ? fopen(argv[2], "w") : stdout;
    return fputs(strcmp(habit, "differs") == 0 ? "wrong" : "right", output) < 0;
}
