// A typical C++ translation unit: large standard headers, and templates instantiated from them.
#include <algorithm>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <optional>
#include <sstream>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

template <int Depot> struct Parcel {
    std::string address;
    std::variant<int, double, std::string> weight;
};

template <int Depot> std::string manifest(const std::vector<std::string> &addresses) {
    std::map<std::string, std::vector<Parcel<Depot>>> routes;
    for (const auto &address : addresses) routes[address.substr(0, 2)].push_back({address, Depot});
    std::ostringstream out;
    for (auto &[route, parcels] : routes) {
        std::sort(parcels.begin(), parcels.end(), [](auto &a, auto &b) { return a.address < b.address; });
        for (auto &parcel : parcels) std::visit([&out](auto &weight) { out << weight; }, parcel.weight);
    }
    return out.str();
}

int main(int argc, char **argv) {
    std::vector<std::string> addresses(argv, argv + argc);
    std::cout << manifest<1>(addresses);
}
