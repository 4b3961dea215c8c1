#include <map>

#include "inventory.h"

Items total_by_name(const Items &deliveries) {
    std::map<std::string, Item> totals;
    for (const Item &delivery : deliveries) {
        Item &total = totals[delivery.name];
        total = {delivery.name, total.count + delivery.count, total.cents + delivery.cents};
    }
    Items stock;
    for (const auto &entry : totals) stock.push_back(entry.second);
    return stock;
}
