/* As a shared library, the least that counts as an allocator. With NO_MALLOC it only uses malloc. */
#include <stdlib.h>

#ifdef NO_MALLOC
void *allocate(size_t size) { return malloc(size); }
#else
void *__libc_malloc(size_t size);
void *malloc(size_t size) { return __libc_malloc(size); }
#endif
