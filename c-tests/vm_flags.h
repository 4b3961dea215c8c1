/* The kernel's flags for a mapping, as smaps shows them. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline bool has_flag(const char *address, const char *flag) {
    FILE *smaps = fopen("/proc/self/smaps", "r");
    if (smaps == NULL) perror("smaps"), exit(1);
    bool is_inside = false, has = false;
    for (char line[512]; fgets(line, sizeof line, smaps) != NULL;) {
        uintptr_t start, end;
        if (sscanf(line, "%lx-%lx ", &start, &end) == 2) is_inside = start <= (uintptr_t)address && (uintptr_t)address < end;
        has |= is_inside && strncmp(line, "VmFlags:", 8) == 0 && strstr(line, flag) != NULL;
    }
    fclose(smaps);
    return has;
}
