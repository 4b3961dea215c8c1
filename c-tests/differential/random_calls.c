/* Makes a seeded sequence of calls and prints each result, errno and checksum. Arguments: the seed and the length. */
#include "blocks.h"
#include "mappings.h"

int main(int argc, char **argv) {
    CHECK(argc == 3);
    uint64_t seed = strtoull(argv[1], NULL, 10);
    random_state = seed * 0x9e3779b97f4a7c15ULL | 1;
    /* Even seeds start with the shim asleep, so that it wakes among live mappings. */
    if (seed % 2) warm_up();
    for (int step = 0, steps = atoi(argv[2]); step < steps; step++) {
        printf("step %d\n", step);
        pick(3) ? step_mapping() : step_block();
    }
    for (size_t at = 0; at < COUNT(mappings); at++) describe_mapping(&mappings[at]);
    for (size_t at = 0; at < COUNT(blocks); at++) describe_block(&blocks[at]);
}
