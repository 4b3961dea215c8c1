/* An executable's own malloc comes before every preload. It leaves reallocarray to whoever defines it next. */
#include "churn.h"
#include "locking_allocator.h"

int main(void) {
    warm_up();
    churn_for(4);
    free(strdup("allocated inside the C library"));
    EACH_SIZE(size) free(fill(reallocarray(malloc(1), size, 2), 2 * size, 1));
}
