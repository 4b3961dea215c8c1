// Usage: hash_table MILLIONS
// Counts so many million random keys in a table from calloc, whose pages are therefore first touched at random.
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "random.h"

// The table has 512 MiB, and ends at most half full.
enum { SLOT_BITS = 25, SLOTS = 1 << SLOT_BITS, KEYS = SLOTS / 2 };

struct slot {
    uint64_t key, count;
};

static size_t home_of(uint64_t key) {
    key *= 0x9e3779b97f4a7c15u;
    return (key ^ key >> 32) * 0x9e3779b97f4a7c15u >> (64 - SLOT_BITS);
}

int main(int argc, char **argv) {
    if (argc != 2) errx(2, "usage: hash_table MILLIONS");
    struct slot *table = calloc(SLOTS, sizeof *table);
    if (!table) err(1, "calloc");
    uint64_t state = 1, distinct = 0;
    for (long left = atol(argv[1]) * 1000000; left > 0; left--) {
        uint64_t key = 1 + next_random(&state) % KEYS;
        size_t place = home_of(key);
        while (table[place].key != 0 && table[place].key != key) place = (place + 1) % SLOTS;
        table[place].key = key;
        distinct += table[place].count++ == 0;
    }
    printf("%llu\n", (unsigned long long)distinct);
}
