// Adds up deliveries, given as lines of "NAME COUNT CENTS", and lists the stock.
#pragma once

#include <iosfwd>
#include <string>
#include <vector>

struct Item {
    std::string name;
    long count;
    long cents;
};

using Items = std::vector<Item>;

// A delivery's CENTS is the price of one, and an item's `cents` is the value of all. Throws on a malformed line.
Item parse(const std::string &line);
Items total_by_name(const Items &deliveries);
const Item *most_valuable(const Items &stock);
std::string money(long cents);
void report(std::ostream &out, const Items &stock);
