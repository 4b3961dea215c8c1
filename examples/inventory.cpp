// Enough of the standard library to make the compiler use some tens of MiB. scripts/demo compiles it.
#include <algorithm>
#include <iostream>
#include <map>
#include <regex>
#include <string>
#include <vector>

int main() {
    const std::regex entry(R"((\w+)\s+(\d+))");
    std::map<std::string, long> stock;
    std::smatch match;
    for (std::string line; std::getline(std::cin, line);)
        if (std::regex_match(line, match, entry)) stock[match[1]] += std::stol(match[2]);

    std::vector<std::pair<std::string, long>> items(stock.begin(), stock.end());
    std::stable_sort(items.begin(), items.end(), [](const auto &a, const auto &b) { return a.second > b.second; });
    for (const auto &[name, count] : items) std::cout << count << '\t' << name << '\n';
}
