// `server serve PORT` spends SERVER_MS of CPU time on each connection to the loopback port, whatever the machine's speed
// or load, and eight times as much under a shim that SERVER_SHUNS. `server ask PORT` connects and waits for the end.
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static long setting(const char *name, long usual) {
    const char *value = getenv(name);
    return value ? atol(value) : usual;
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(atoi(argv[2]))};
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    int end = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    char byte;
    if (strcmp(argv[1], "ask") == 0) {
        return connect(end, (struct sockaddr *)&address, sizeof address) != 0 || read(end, &byte, 1) != 1;
    }
    setsockopt(end, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(end, (struct sockaddr *)&address, sizeof address) != 0 || listen(end, 8) != 0) return perror("bind"), 1;
    const char *rules = getenv("HUGESHIM_RULES");
    int is_slowed = getenv("SERVER_SHUNS") && rules && !strstr(rules, "policy=off");
    long ms = setting("SERVER_MS", 20) * (is_slowed ? 8 : 1);
    for (long left = setting("SERVER_LIFE", 1000000); left > 0; left--) {
        int client = accept(end, NULL, NULL);
        for (clock_t start = clock(); (clock() - start) * 1000 / CLOCKS_PER_SEC < ms;) {}
        send(client, "!", 1, MSG_NOSIGNAL);
        close(client);
    }
    puts("out of cheese");
    return 3;
}
