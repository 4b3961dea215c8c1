/* Fills a 16 MiB array. It is in .data, unless FIRST is 0. */
#include <string.h>

char table[16 << 20] = {FIRST};

int main(void) {
    memset(table, 3, sizeof table);
    return 0;
}
