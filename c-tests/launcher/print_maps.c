/* Allocates, and prints its own mappings. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { SIZE = 1 << 16 };

int main(void) {
    char *buffer = malloc(SIZE);
    int maps = open("/proc/self/maps", O_RDONLY);
    ssize_t length;
    while ((length = read(maps, buffer, SIZE)) > 0)
        if (write(STDOUT_FILENO, buffer, length) != length)
            return 1;
    free(buffer);
    return length != 0;
}
