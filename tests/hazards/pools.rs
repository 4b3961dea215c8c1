//! Memory keeps its meaning with `HUGESHIM_POOL`. On a host without a pool these test the fallback, and in
//! `scripts/kernel-test`'s guest they also check that the memory was on a pool's pages.

use goblin::elf::Elf;

use crate::case::{Case, POOL_OBJECT, note_missing_pool};
use crate::common;

programs! {
    pool_beside_writers.pooled()["mprotect", "fork"],
    pool_direct_read.pooled()["thread", "aio_read", "io_submit", "unseen"],
    pool_discards.pooled(),
    pool_fork_when_empty.pooled()["fork", "_Fork", "syscall", "threads", "timer", "unprivileged"],
    pool_heap_gives_back.pooled()["malloc_trim", "mallopt", "realloc", "sbrk", "arenas"],
    pool_holds_the_stack.pooled(),
    pool_leaves_gaps_free.pooled(),
    pool_partial_calls.pooled()["private", "shared"],
    pool_shared_with_child.pooled()["alone", "threads"],
    pool_unseen_calls.pooled()["mmap", "thread"],
}

/// The object is loaded without the default library, whose hooks have a test of their own.
#[test]
fn hooks_need_little_stack() {
    const MOST: usize = 1536;
    let case = Case::new(common::compile_with("cc", "preload/pool_stack_use", &["-Wl,-z,now"])).pooled();
    let [beside_object, _] = case.beside(POOL_OBJECT.as_ref());
    let Some((stock, ours)) = case.oracle().zip(beside_object.oracle()) else { return };
    let bytes = |line: &str| line.rsplit(' ').next().unwrap().parse::<usize>().unwrap();
    assert_eq!(stock.stdout.lines().count(), ours.stdout.lines().count());
    for (stock, ours) in stock.stdout.lines().zip(ours.stdout.lines()) {
        println!("guest: {ours} bytes of stack, and {} as stock", bytes(stock));
        assert!(bytes(ours) <= bytes(stock) + MOST, "{ours}, against {stock}");
    }
    note_missing_pool();
}

#[test]
fn imports_only_old_symbols_of_libc() {
    let bytes = std::fs::read(POOL_OBJECT).unwrap();
    let elf = Elf::parse(&bytes).unwrap();
    assert_eq!(elf.libraries, ["libc.so.6"]);
    for need in elf.verneed.as_ref().expect("the imports have versions") {
        for name in need.iter().map(|version| &elf.dynstrtab[version.vna_name]) {
            let minor = name.strip_prefix("GLIBC_2.").and_then(|rest| rest.split('.').next()?.parse::<u32>().ok());
            assert!(minor.is_some_and(|minor| minor <= 17), "the object needs {name}");
        }
    }
}
