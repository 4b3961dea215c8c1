#include <sstream>
#include <stdexcept>

#include "inventory.h"

Item parse(const std::string &line) {
    std::istringstream words(line);
    Item item;
    if (!(words >> item.name >> item.count >> item.cents)) throw std::invalid_argument("cannot read: " + line);
    item.cents *= item.count;
    return item;
}
