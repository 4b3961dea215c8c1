/* Nothing of ours holds a copy of a descriptor, so a close releases its lock at once and takes it out of epoll. */
#include <sys/epoll.h>
#include <sys/file.h>

#include "hazard.h"

static bool is_done;

static void *open_and_close(void *unused) {
    int watcher = epoll_create1(0), ends[2];
    struct epoll_event event;
    while (!__atomic_load_n(&is_done, __ATOMIC_RELAXED)) {
        int file = open("lock", O_RDWR | O_CREAT, 0600);
        CHECK(flock(file, LOCK_EX | LOCK_NB) == 0 && pipe(ends) == 0);
        CHECK(epoll_ctl(watcher, EPOLL_CTL_ADD, ends[1], &(struct epoll_event){.events = EPOLLOUT}) == 0);
        CHECK(close(file) == 0 && close(ends[0]) == 0 && close(ends[1]) == 0);
        CHECK(epoll_wait(watcher, &event, 1, 0) == 0);
    }
    return unused;
}

int main(void) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, open_and_close, NULL) == 0);
    warm_up();
    grow(256 * MIB);
    __atomic_store_n(&is_done, true, __ATOMIC_RELAXED);
    CHECK(pthread_join(thread, NULL) == 0);
}
