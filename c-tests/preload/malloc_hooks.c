/* Before glibc 2.34, mcheck and the malloc hooks make glibc's own malloc return pointers with other headers. */
#include <mcheck.h>

#include "churn.h"

int main(void) {
    CHECK(mcheck(NULL) == 0);
    warm_up();
    churn_for(4);
}
