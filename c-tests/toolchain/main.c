/* The program that the toolchain test builds. The message gives every build something to say on stderr. */
#include <stdio.h>

#pragma message "building main.c"

int count_distinct(int count, char **words);

int main(int argc, char **argv) { printf("%d\n", count_distinct(argc, argv)); }
