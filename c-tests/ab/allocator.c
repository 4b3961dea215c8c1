// The least that counts as a replacement allocator. With -DNO_MALLOC it is one built without the standard names.
#include <stddef.h>

void *__libc_malloc(size_t size);

#ifdef NO_MALLOC
void *prefixed_malloc(size_t size) { return __libc_malloc(size); }
#else
void *malloc(size_t size) { return __libc_malloc(size); }
#endif
