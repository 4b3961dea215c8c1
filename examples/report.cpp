#include <ostream>

#include "inventory.h"

void report(std::ostream &out, const Items &stock) {
    for (const Item &item : stock) out << item.name << '\t' << item.count << '\t' << money(item.cents) << '\n';
    if (const Item *best = most_valuable(stock)) out << "Most valuable: " << best->name << '\n';
}
