/* An array in .data that is large enough for huge pages. */
#pragma once
#include "hazard.h"

#define DATA_SIZE (16 * MIB)
/* The file holds a 5 at this offset of the array, and zeroes elsewhere. */
#define MARKED (8 * MIB)

/* An alignment attribute would move the array out of the ordinary data segment. */
static char array[DATA_SIZE + 64 * KIB] = {[MARKED] = 5};

/* The first whole page of the array. */
static inline char *data(void) { return array + -(uintptr_t)array % PAGE; }

/* Runs a function before any library's constructor, which is the earliest that the shim could move the array. */
#define BEFORE_CONSTRUCTORS(function) \
    __attribute__((section(".preinit_array"), used)) static void (*const first)(void) = function
