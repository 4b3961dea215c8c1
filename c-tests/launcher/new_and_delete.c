/* C++, despite its name. `new` pairs with `delete` in every form, and throws when it fails. */
#include <new>
#include <string>
#include <thread>

struct alignas(256) Wide {
    std::string text = std::string(1000, 'x');
};

int main() {
    Wide *wide = new Wide[3];
    std::thread([=] { delete[] wide; }).join();
    volatile size_t too_much = size_t(1) << 60;
    try {
        operator delete(operator new(too_much));
    } catch (const std::bad_alloc &) {
        return 0;
    }
    return 1;
}
