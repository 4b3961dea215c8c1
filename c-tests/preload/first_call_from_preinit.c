/* .preinit_array runs before every constructor, and before the C library has set `environ`. */
#include "first_call.h"

__attribute__((section(".preinit_array"), used)) static void (*const early)(int, char **) = first_call;

int main(void) { free(fill(malloc(LARGE), LARGE, 1)); }
