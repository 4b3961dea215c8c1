// Builds a graph in vectors that grow as they are filled, in order and with data, and then walks it at random.
#include <cstdio>
#include <vector>

#include "random.h"

constexpr uint32_t NODES = 10'000'000, WALKS = 1'100'000, WALK_STEPS = 12;

int main() {
    uint64_t state = 1;
    std::vector<uint32_t> first_edge, targets;
    std::vector<float> lengths;
    for (uint32_t node = 0; node < NODES; node++) {
        first_edge.push_back(targets.size());
        for (uint32_t edges = 1 + next_random(&state) % 7; edges > 0; edges--) {
            targets.push_back(next_random(&state) % NODES);
            lengths.push_back(1 + next_random(&state) % 100);
        }
    }
    first_edge.push_back(targets.size());

    double total = 0;
    for (uint32_t walk = 0; walk < WALKS; walk++) {
        uint32_t node = next_random(&state) % NODES;
        for (uint32_t step = 0; step < WALK_STEPS; step++) {
            uint32_t edge = first_edge[node] + next_random(&state) % (first_edge[node + 1] - first_edge[node]);
            total += lengths[edge];
            node = targets[edge];
        }
    }
    std::printf("%.0f\n", total);
}
