// Usage: timed_fill SOCKET
// Fills a Redis server one SET at a time, and prints the median, 99.9th percentile and longest wait in microseconds.
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

// One request in about 500 begins a new 2 MiB, so a stall for each huge page reaches the 99.9th percentile.
enum { REQUESTS = 25000, VALUE_BYTES = 4000 };

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

static int ascending(const void *left, const void *right) {
    double first = *(const double *)left, second = *(const double *)right;
    return (first > second) - (first < second);
}

static int connect_to(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path) errx(1, "%s is too long for a socket", path);
    strcpy(address.sun_path, path);
    int server = socket(AF_UNIX, SOCK_STREAM, 0);
    if (server < 0 || connect(server, (struct sockaddr *)&address, sizeof address)) err(1, "%s", path);
    return server;
}

static double timed_set(int server, int key, const char *value) {
    char request[VALUE_BYTES + 64], reply[sizeof "+OK\r\n" - 1];
    int length = sprintf(request, "*3\r\n$3\r\nSET\r\n$8\r\n%08d\r\n$%d\r\n%s\r\n", key, VALUE_BYTES, value);
    double start = microseconds();
    if (write(server, request, length) != length) err(1, "cannot send request %d", key);
    if (recv(server, reply, sizeof reply, MSG_WAITALL) != sizeof reply || memcmp(reply, "+OK\r\n", sizeof reply))
        errx(1, "the server did not accept request %d", key);
    return microseconds() - start;
}

int main(int argc, char **argv) {
    if (argc != 2) errx(2, "usage: timed_fill SOCKET");
    static double waits[REQUESTS];
    static char value[VALUE_BYTES + 1];
    memset(value, 'v', VALUE_BYTES);
    int server = connect_to(argv[1]);
    for (int key = 0; key < REQUESTS; key++) waits[key] = timed_set(server, key, value);
    qsort(waits, REQUESTS, sizeof *waits, ascending);
    printf("%.1f %.1f %.1f\n", waits[REQUESTS / 2], waits[REQUESTS - REQUESTS / 1000 - 1], waits[REQUESTS - 1]);
}
