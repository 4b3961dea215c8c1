// Pulls in enough of the standard library that the compiler's collector uses tens of MiB.
#include <map>
#include <string>

extern "C" int count_distinct(int count, char **words) {
    std::map<std::string, int> seen;
    for (int at = 0; at < count; at++) seen[words[at]]++;
    return seen.size();
}
