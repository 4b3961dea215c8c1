//! The malloc family, alone and beside other allocators and interposers.

use std::path::Path;

use crate::case::{Case, library};
use crate::common;

programs! {
    every_allocation_and_release,
    malloc_bad_arguments,
    mallopt_and_trim,
    overwritten_size,
    own_malloc,
    own_sbrk,
    realloc_by_eight_bytes,
    realloc_doubles_without_copy,
}

#[test]
fn glibc_has_its_own_huge_pages() {
    let case = |value: &str| {
        Case::program("glibc_has_its_own_huge_pages").env("GLIBC_TUNABLES", format!("glibc.malloc.hugetlb={value}"))
    };
    case("1").env("IS_ADVISED_BY_GLIBC", "1").warm().without_huge_pages().matches_stock();
    case("2").warm().without_huge_pages().matches_stock();
}

fn works_beside(preload: &Path) {
    for case in Case::program("churns_in_threads").beside(preload) {
        case.matches_stock();
    }
}

fn works_beside_installed(soname: &str) {
    let [probe, _] = Case::program("errno_at_main").beside(Path::new(soname));
    if probe.stock().stderr.is_empty() {
        works_beside(Path::new(soname));
    } else {
        common::skip(&format!("{soname} is not installed"));
    }
}

#[test]
fn beside_an_allocator_that_maps_under_its_lock() {
    works_beside(&library("locking_allocator", &[]));
}

#[test]
fn beside_a_preload_whose_open_allocates() {
    works_beside(&library("allocating_open", &[]));
}

#[test]
fn beside_jemalloc() {
    works_beside_installed("libjemalloc.so.2");
}

#[test]
fn beside_mimalloc() {
    works_beside_installed("libmimalloc.so.2");
}

#[test]
fn beside_fakeroot() {
    if !common::have("fakeroot") {
        return;
    }
    // fakeroot puts its library first.
    for reorder in ["", "LD_PRELOAD=${LD_PRELOAD#*:}:${LD_PRELOAD%%:*};"] {
        let script = format!(r#"{reorder} "$0" && : > file && chown 12:34 file && stat -c %u:%g file"#);
        let shell = Case::new("fakeroot").arg("sh").arg("-c").arg(script);
        Case::program("churns_in_threads").inside(&shell).matches_stock();
    }
}

#[test]
fn deepbind_plugin_frees() {
    Case::program("deepbind_plugin_frees").arg(library("plugin", &[])).matches_stock();
}
