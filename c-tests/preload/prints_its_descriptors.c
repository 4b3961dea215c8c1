/* A program that the shim is at work in has only its own descriptors. */
#include "hazard.h"

int main(void) {
    warm_up();
    for (int file = 0, limit = getdtablesize(); file < limit && file < 4096; file++)
        if (fcntl(file, F_GETFD) >= 0) printf("%d\n", file);
}
