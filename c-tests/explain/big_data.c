/* Fills 16 MiB of .data in main. With an argument it does so before any library's constructor too. */
#include <string.h>

char table[16 << 20] = {1};

static void fill_early(int argc) {
    if (argc > 1) memset(table, 2, sizeof table);
}

__attribute__((used, section(".preinit_array"))) static void (*const early)(int) = fill_early;

int main(void) {
    memset(table, 3, sizeof table);
    return 0;
}
