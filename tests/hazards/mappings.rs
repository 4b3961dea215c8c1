//! mmap and its relatives keep the kernel's semantics.

programs! {
    advice_keeps_its_meaning,
    many_mappings,
    mlockall_future,
    mmap_32bit,
    mmap_bad_arguments,
    mmap_fixed,
    mmap_fixed_noreplace,
    mmap_growsdown,
    mmap_hint,
    mmap_locked,
    mmap_populate,
    mremap_after_probation,
    mremap_of_small_mappings,
    mremap_forms,
    mremap_packed_mappings,
    partial_munmap,
    raw_and_libc_mappings,
    reserve_then_commit,
    shared_memory,
    space_beside_a_mapping["noreplace", "hint", "fixed", "mremap"],
}
