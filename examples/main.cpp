#include <iostream>
#include <stdexcept>

#include "inventory.h"

int main() try {
    Items deliveries;
    for (std::string line; std::getline(std::cin, line);) deliveries.push_back(parse(line));
    report(std::cout, total_by_name(deliveries));
} catch (const std::invalid_argument &error) {
    std::cerr << "inventory: " << error.what() << '\n';
    return 1;
}
