//! The dynamic loader: other C libraries, old symbol versions, set-id programs and dlopen's caller.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::Path;

use goblin::elf::Elf;

use crate::case::{ALWAYS, Case, library};
use crate::common::{self, LIBRARY};

const OLDEST_GLIBC: [u32; 2] = [2, 17];
/// Where `scripts/fetch-old-glibc` puts it.
const OLD_SYSROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/glibc-2.17/x86_64-conda-linux-gnu/sysroot");

programs!(dlsym_beside_a_walk, reads_the_link_map);

#[test]
fn exports_few_symbols() {
    let bytes = fs::read(common::tested_library()).unwrap();
    let exports = Elf::parse(&bytes).unwrap().dynsyms.iter().filter(|symbol| symbol.st_shndx != 0).count();
    assert!((1..=70).contains(&exports), "{exports}");
}

/// One object without the mark turns them off for the whole process.
#[test]
#[cfg(target_arch = "x86_64")]
fn is_marked_for_shadow_stacks() {
    let notes = common::succeed(common::stock("readelf").arg("--notes").arg(common::tested_library()));
    assert!(String::from_utf8(notes.stdout).unwrap().contains("SHSTK"));
}

#[test]
fn started_through_the_loader() {
    let program = common::compile("preload/churns");
    let bytes = fs::read(&program).unwrap();
    Case::new(Elf::parse(&bytes).unwrap().interpreter.unwrap()).arg(program).matches_stock();
}

#[test]
fn imports_only_old_symbols_of_libc() {
    let bytes = fs::read(LIBRARY).unwrap();
    let elf = Elf::parse(&bytes).unwrap();
    assert_eq!(elf.libraries, ["libc.so.6"]);
    let needs = elf.verneed.as_ref().expect("the imports have versions");
    for need in needs {
        for name in need.iter().map(|version| &elf.dynstrtab[version.vna_name]) {
            let numbers = name.strip_prefix("GLIBC_").expect(name).split('.');
            let version: Vec<u32> = numbers.map(|number| number.parse().expect(name)).collect();
            assert!(version[..] <= OLDEST_GLIBC[..], "the library needs {name}");
        }
    }
}

#[test]
fn glibc_2_17() {
    if !Path::new(OLD_SYSROOT).exists() {
        return common::skip("run scripts/fetch-old-glibc first");
    }
    let sysroot = format!("--sysroot={OLD_SYSROOT}");
    let libraries = format!("-L{OLD_SYSROOT}/lib64");
    let start_files = format!("-B{OLD_SYSROOT}/usr/lib64");
    let loader = format!("-Wl,-I,{OLD_SYSROOT}/lib64/ld-2.17.so,--disable-new-dtags,-rpath,{OLD_SYSROOT}/lib64");
    let old = |name| {
        let flags = [&*sysroot, &libraries, &start_files, &loader];
        Case::new(common::compile_with("cc", &format!("preload/{name}"), &flags))
    };
    assert_eq!(old("prints_glibc_version").oracle().unwrap().stdout, "2.17\n");
    for name in ["errno_after_success", "mmap_hint", "fork_under_churn", "exec_with_watcher", "malloc_hooks"] {
        old(name).matches_stock();
    }
    let case = old("churns");
    let report = case.matches(&case.oracle().unwrap(), ALWAYS);
    if common::have_thp() {
        assert!(report[0]["huge_bytes"].as_u64().unwrap() > 0, "{report:?}");
    }
}

#[test]
fn musl() {
    if !common::have("musl-gcc") {
        return;
    }
    for name in ["errno_at_main", "churns_in_threads", "exec_with_watcher", "mremap_forms"] {
        Case::new(common::compile_with("musl-gcc", &format!("preload/{name}"), &[]))
            .without_huge_pages()
            .matches_stock();
    }
}

#[test]
fn at_secure_ignores_the_variables() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (program, report) = (folder.path().join("program"), folder.path().join("report"));
    let built = common::compile_with("cc", "preload/prints_at_secure", &["-Wl,--no-as-needed", LIBRARY]);
    // A file that this process wrote could still be open in another test's child, and so refuse to run.
    common::succeed(common::stock("cp").arg(built).arg(&program));
    let case = Case::new(&program).env("HUGESHIM_REPORT", &report).env("HUGESHIM_FLOOR", "nonsense");

    let ordinary = case.oracle().unwrap();
    assert!(ordinary.stderr.contains("HUGESHIM_FLOOR"), "{ordinary:?}");
    fs::remove_file(&report).expect("an ordinary process reports");

    if chown(&program, None, Some(fs::metadata(&program).unwrap().gid() + 1)).is_err() {
        return common::skip("making a set-group-ID program needs root");
    }
    fs::set_permissions(&program, Permissions::from_mode(0o2755)).unwrap();
    let secure = case.oracle().unwrap();
    if secure.stdout != "1\n" {
        return common::skip("set-group-ID bits have no effect here");
    }
    assert_eq!(secure.stderr, "");
    assert!(!report.exists());
}

#[test]
fn dlopen_knows_its_caller() {
    let opener = library("opens_neighbour", &["-Wl,--enable-new-dtags,-rpath,$ORIGIN/private"]);
    Case::program("dlopen_knows_its_caller").arg(opener).arg(library("plugin", &[])).matches_stock();
}
