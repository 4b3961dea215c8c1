#include <algorithm>

#include "inventory.h"

const Item *most_valuable(const Items &stock) {
    auto cheaper = [](const Item &one, const Item &other) { return one.cents < other.cents; };
    return stock.empty() ? nullptr : &*std::max_element(stock.begin(), stock.end(), cheaper);
}
