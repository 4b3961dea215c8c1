/* The shim's start-up leaves errno alone, whatever failed in it. */
#include "hazard.h"

int main(void) { printf("errno %d\n", errno); }
