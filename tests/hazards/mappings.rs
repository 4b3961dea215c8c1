//! mmap and its relatives keep the kernel's semantics.

programs! {
    advice_keeps_its_meaning,
    advice_on_a_reservation_survives,
    advice_on_single_pages,
    failed_fixed_mapping_keeps_locks,
    futexes_survive_page_moves,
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
    mmap_scattered_hints,
    mremap_after_probation,
    mremap_of_joined_mappings,
    mremap_of_private_file,
    mremap_of_small_mappings,
    mremap_forms,
    mremap_packed_mappings,
    mremap_under_address_limit,
    mremap_without_files,
    own_collapse_is_accepted,
    partial_munmap,
    raw_and_libc_mappings,
    refused_calls_keep_contents,
    replaced_pages_keep_merging,
    reserve_then_commit,
    shared_memory,
    shrinking_keeps_the_lock,
    space_beside_a_mapping["noreplace", "hint", "fixed", "mremap"],
}

#[test]
fn own_collapse_leaves_no_advice() {
    crate::case::Case::program("own_collapse_leaves_no_advice").env("HUGESHIM_RISK", "0").matches_stock();
}
