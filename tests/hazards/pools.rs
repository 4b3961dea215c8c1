//! Memory keeps its meaning with `HUGESHIM_POOL`. On a host without a pool these test the fallback, and in
//! `scripts/kernel-test`'s guest they also check that the memory was on a pool's pages.

programs! {
    pool_beside_writers.pooled()["mprotect", "fork"],
    pool_discards.pooled(),
    pool_fork_when_empty.pooled()["fork", "_Fork", "syscall", "threads", "unprivileged", "setuid"],
    pool_heap_gives_back.pooled()["malloc_trim", "mallopt", "realloc", "arenas"],
    pool_holds_the_stack.pooled(),
    pool_leaves_gaps_free.pooled(),
    pool_partial_calls.pooled()["private", "shared"],
    pool_shared_with_child.pooled(),
}
