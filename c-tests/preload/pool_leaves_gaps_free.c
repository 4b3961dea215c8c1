/* The program fills a range that it knows to be free, piece by piece. What the shim has set aside must make way. */
#include "pool.h"

#define PIECE (8 * MIB)
#define PIECES 6

int main(void) {
    const int ways[] = {MAP_FIXED, MAP_FIXED_NOREPLACE, 0};
    for (size_t way = 0; way < COUNT(ways); way++) {
        char *gap = map_with(NULL, PIECES * PIECE, PROT_NONE, ANONYMOUS);
        CHECK(munmap(gap, PIECES * PIECE) == 0);
        for (size_t at = 0; at < PIECES; at++) {
            char *piece = gap + at * PIECE;
            CHECK(map_with(piece, PIECE, READ_WRITE, ANONYMOUS | ways[way]) == piece);
            fill(pooled(piece, PIECE), PIECE, at + 1);
        }
        CHECK(mprotect(gap, PIECES * PIECE, PROT_READ) == 0);
        for (size_t at = 0; at < PIECES; at++) CHECK(holds(gap + at * PIECE, PIECE, at + 1));
        CHECK(munmap(gap, PIECES * PIECE) == 0);
    }
}
