/* mimalloc on standby, so that a profile can give it to some programs only.
 *
 * It is preloaded into the whole tree, but interposes nothing and has no constructor. The shim starts it in a chosen
 * program, and then takes the malloc family from it in place of glibc's.
 *
 * Code can still reach glibc's allocator behind the shim's back: by RTLD_DEEPBIND, dlsym or a __libc_ name. So blocks
 * that are not mimalloc's go back to glibc, and glibc's own symbols for the functions that take a block lead here. */

/* All of mimalloc, so that its fast paths can be inlined here. */
#include <static.c>

#include <link.h>
#include <sys/mman.h>

#define EXPORT __attribute__((visibility("default")))
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* It changes only before the program can have a second thread, since starting one allocates. */
static enum { UNDECIDED, STARTED, DECLINED } state;

static void (*glibc_free)(void *);
static void *(*glibc_realloc)(void *, size_t);
static size_t (*glibc_usable_size)(void *);

__attribute__((flatten)) static void either_free(void *block) {
    if (!mi_cfree(block) && block != NULL) glibc_free(block);
}

/* glibc aligns every block so. mimalloc aligns a block only as far as its size class is. */
enum { LEAST_ALIGNMENT = 16 };

static size_t aligning(size_t size) { return size < LEAST_ALIGNMENT ? LEAST_ALIGNMENT : size; }

__attribute__((flatten)) static void *glibcs_malloc(size_t size) { return mi_malloc(aligning(size)); }

static void *glibcs_calloc(size_t count, size_t size) {
    size_t total;
    if (!__builtin_mul_overflow(count, size, &total)) return mi_zalloc(aligning(total));
    errno = ENOMEM;
    return NULL;
}

/* glibc rounds any alignment up to a power of two. */
static void *glibcs_memalign(size_t alignment, size_t size) {
    size_t power = LEAST_ALIGNMENT;
    while (power != 0 && power < alignment) power <<= 1;
    if (power != 0) return mi_memalign(power, aligning(size));
    errno = EINVAL;
    return NULL;
}

static int glibcs_posix_memalign(void **block, size_t alignment, size_t size) {
    return mi_posix_memalign(block, alignment, aligning(size));
}

static void *either_realloc(void *block, size_t size) {
    if (block == NULL) return glibcs_malloc(size);
    if (!mi_is_in_heap_region(block)) return glibc_realloc(block, size);
    if (size != 0) return mi_realloc(block, aligning(size));
    /* Programs written for glibc count on this. */
    mi_free(block);
    return NULL;
}

static size_t either_usable_size(void *block) {
    return mi_is_in_heap_region(block) ? mi_usable_size(block) : glibc_usable_size(block);
}

/* glibc's reallocarray and free_sized, and C++'s new and delete, call these. */
static const struct function {
    const char *name;
    void *address;
} FAMILY[] = {
    {"malloc", glibcs_malloc},
    {"calloc", glibcs_calloc},
    {"memalign", glibcs_memalign},
    {"aligned_alloc", glibcs_memalign},
    {"posix_memalign", glibcs_posix_memalign},
    {"valloc", mi_valloc},
    {"pvalloc", mi_pvalloc},
    {"free", either_free},
    {"realloc", either_realloc},
    {"malloc_usable_size", either_usable_size},
}, TAKERS[] = {
    {"free", either_free},
    {"realloc", either_realloc},
    {"malloc_usable_size", either_usable_size},
    {"cfree", either_free},
    {"__libc_free", either_free},
    {"__libc_realloc", either_realloc},
};

/* A loaded object, as the shim describes it. */
struct object {
    uintptr_t bias;
    const void *handle;
    ElfW(Sym) *(*symbol)(const void *handle, const char *name);
};

struct segment {
    uintptr_t inside, start, size;
    int protection;
};

static int find_segment(struct dl_phdr_info *object, size_t size, void *wanted) {
    (void)size;
    struct segment *segment = wanted;
    for (const ElfW(Phdr) *it = object->dlpi_phdr; it < object->dlpi_phdr + object->dlpi_phnum; it++) {
        uintptr_t start = object->dlpi_addr + it->p_vaddr;
        if (it->p_type != PT_LOAD || segment->inside - start >= it->p_memsz) continue;
        segment->start = start;
        segment->size = it->p_memsz;
        segment->protection =
            PROT_READ | (it->p_flags & PF_W ? PROT_WRITE : 0) | (it->p_flags & PF_X ? PROT_EXEC : 0);
        return 1;
    }
    return 0;
}

/* Makes the linker's later searches of `object` find our functions. If it cannot, it changes nothing. */
static bool redirect(const struct object *object, const struct function *functions, size_t count) {
    /* The symbol table is in the first segment, which starts on a page boundary. */
    struct segment table = {.inside = (uintptr_t)object->symbol(object->handle, "free")};
    if (!dl_iterate_phdr(find_segment, &table)) return false;
    if (mprotect((void *)table.start, table.size, table.protection | PROT_WRITE) != 0) return false;
    for (const struct function *it = functions; it < functions + count; it++) {
        ElfW(Sym) *symbol = object->symbol(object->handle, it->name);
        if (symbol != NULL) symbol->st_value = (uintptr_t)it->address - object->bias;
    }
    mprotect((void *)table.start, table.size, table.protection);
    return true;
}

static void *address_in(const struct object *object, const char *name) {
    ElfW(Sym) *symbol = object->symbol(object->handle, name);
    return symbol == NULL ? NULL : (void *)(object->bias + symbol->st_value);
}

EXPORT void hugeshim_standby_start(const struct object *glibc, const struct object *shim) {
    if (state != UNDECIDED) return;
    glibc_free = address_in(glibc, "free");
    glibc_realloc = address_in(glibc, "realloc");
    glibc_usable_size = address_in(glibc, "malloc_usable_size");
    if (!glibc_free || !glibc_realloc || !glibc_usable_size || !redirect(glibc, TAKERS, COUNT(TAKERS))) return;
    state = STARTED;
    /* Only for speed: the shim would just pass these calls on. */
    redirect(shim, FAMILY, COUNT(FAMILY));
    /* What mimalloc's constructor would call. */
    _mi_auto_process_init();
}

/* A sanitizer intercepts strcmp, and calls the shim's hooks before it is ready for that. */
static bool is_same(const char *one, const char *other) {
    while (*one != '\0' && *one == *other) one++, other++;
    return *one == *other;
}

/* The function that stands in for `name`, or null. A process that has been given one of glibc's keeps them all. */
EXPORT void *hugeshim_standby_find(const char *name) {
    for (size_t at = 0; at < COUNT(FAMILY) && state != DECLINED; at++) {
        if (!is_same(name, FAMILY[at].name)) continue;
        if (state == STARTED) return FAMILY[at].address;
        state = DECLINED;
    }
    return NULL;
}
