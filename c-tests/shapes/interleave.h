/* The memory policy that spreads pages over every node that the process may use. */
#pragma once
#include <linux/mempolicy.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NODE_BITS 1024

static inline unsigned long *allowed_nodes(void) {
    static unsigned long nodes[NODE_BITS / 8 / sizeof(long)];
    if (syscall(SYS_get_mempolicy, NULL, nodes, NODE_BITS, NULL, MPOL_F_MEMS_ALLOWED) == 0) return nodes;
    puts("memory policies are not available");
    exit(77);
}

static inline long interleave_process(void) {
    return syscall(SYS_set_mempolicy, MPOL_INTERLEAVE, allowed_nodes(), NODE_BITS);
}

static inline long interleave_range(void *start, size_t size) {
    return syscall(SYS_mbind, start, size, MPOL_INTERLEAVE, allowed_nodes(), NODE_BITS, 0);
}
