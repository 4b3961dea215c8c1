// Fills several arrays in lockstep, each from several fronts at once, and then gathers records from them at random.
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "random.h"

enum { COLUMNS = 6, FRONTS = 4, ROWS = 8 << 20, GATHERS = 35000000 };

int main(void) {
    uint64_t state = 1, total = 0, *columns[COLUMNS];
    for (int column = 0; column < COLUMNS; column++) {
        columns[column] = malloc(ROWS * sizeof **columns);
        if (!columns[column]) err(1, "malloc");
    }
    for (size_t offset = 0; offset < ROWS / FRONTS; offset++) {
        for (size_t row = offset; row < ROWS; row += ROWS / FRONTS) {
            for (int column = 0; column < COLUMNS; column++) columns[column][row] = next_random(&state);
        }
    }
    for (int gather = 0; gather < GATHERS; gather++) {
        size_t row = next_random(&state) % ROWS;
        for (int column = 0; column < COLUMNS; column++) total += columns[column][row];
    }
    printf("%llu\n", (unsigned long long)total);
}
