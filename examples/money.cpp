#include <cstdlib>

#include "inventory.h"

std::string money(long cents) {
    const long whole = std::labs(cents) / 100, part = std::labs(cents) % 100;
    return (cents < 0 ? "-" : "") + std::to_string(whole) + (part < 10 ? ".0" : ".") + std::to_string(part);
}
