/* Descriptors 0 to 2 become the program's own files, which the harness compares with stock's. */
#include "churn.h"

int main(void) {
    const char *names[] = {"zero", "one", "two"};
    warm_up();
    for (int file = 0; file < 3; file++) CHECK(close(file) == 0);
    fill(warm_up(), PROBATION / 2, 1);
    for (int file = 0; file < 3; file++) CHECK(creat(names[file], 0600) == file && write(file, "mine\n", 5) == 5);
    churn_for(4);
}
