//! `libhugeshim-pool.so`, which serves memory from a hugetlb pool. `docs/pools.md` has the rules.
//!
//! It is preloaded just before `libhugeshim.so`, and forwards every call to that. A pool's pages are laid over a range,
//! and the mapping that was there, the *original*, is set aside. Before any call whose meaning those pages could not
//! keep, the contents are copied to the original, and it is put back.
//!
//! Contents are copied, either way, only while the caller is the one writer that the memory has. So before a thread or
//! asynchronous I/O starts, all that can leave the pool does, and the pool is *closed* to the process.
//!
//! Each module uses only those in the groups above it.
#![allow(unsafe_code)]
#![warn(dead_code, unused_imports)]

mod hugetlb;
mod objects;
mod tally;

mod config;

mod copy;
mod lock;
mod writers;

mod table;

mod evict;

mod admission;

mod take;

mod advice;
mod heap;
mod segments;

mod blocks;
mod events;
mod mappings;

mod entry;
