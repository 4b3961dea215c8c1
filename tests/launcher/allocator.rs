//! `--allocator`

use std::fs;
use std::path::PathBuf;

use crate::common::{self, LAUNCHER, compile_with, launcher};
use crate::mixed::{build, silent_stdout};
use crate::{assert_refused, variable};

fn library(flags: &[&str]) -> PathBuf {
    compile_with("cc", "launcher/allocator", &[&["-shared", "-fPIC"], flags].concat())
}

#[test]
fn an_allocator_goes_between_the_shim_and_other_preloads() {
    let allocator = library(&[]);
    let mut command = launcher();
    command.current_dir(allocator.parent().unwrap()).env("LD_PRELOAD", "libm.so.6");
    let list = variable(command.args(["--allocator", "allocator", LAUNCHER, "--allocator", "allocator"]), "LD_PRELOAD");
    let names: Vec<_> = list.split(':').map(|entry| entry.rsplit('/').next().unwrap()).collect();
    assert_eq!(names, ["libhugeshim.so", "allocator", "libm.so.6"]);
}

#[test]
fn the_carried_mimalloc_takes_what_glibc_takes() {
    let program = common::compile("launcher/takes_what_glibc_takes");
    common::succeed(&mut common::stock(&program));
    assert_eq!(silent_stdout(launcher().args(["--allocator", "mimalloc"]).arg(program)), "");
}

#[test]
fn an_empty_name_is_no_allocator() {
    assert_eq!(variable(launcher().args(["--allocator", ""]), "LD_PRELOAD"), variable(&mut launcher(), "LD_PRELOAD"));
}

#[test]
fn a_name_is_found_on_the_library_path_in_any_case() {
    let folder = tempfile::tempdir().unwrap();
    let installed = folder.path().canonicalize().unwrap().join("libjemalloc.so.2");
    fs::copy(library(&[]), &installed).unwrap();
    fs::copy(library(&["-DNO_MALLOC"]), folder.path().join("libjemalloc.so.3")).unwrap();
    let mut command = launcher();
    command.env("LD_LIBRARY_PATH", folder.path()).args(["--allocator", "JEmalloc", "cat", "/proc/self/maps"]);
    assert!(silent_stdout(&mut command).contains(installed.to_str().unwrap()));
}

#[test]
fn jemalloc_is_loaded_or_named_as_missing() {
    let output = launcher().args(["--allocator", "jemalloc", "cat", "/proc/self/maps"]).output().unwrap();
    let (maps, message) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    if message.contains("is not installed") {
        common::skip(&message);
    } else {
        assert!(maps.contains("libjemalloc") && maps.contains("libhugeshim"), "{maps}{message}");
    }
}

#[test]
fn mimalloc_is_carried_with_its_licence_and_extracted_only_on_request() {
    let folder = tempfile::tempdir().unwrap();
    let output = |arguments: &[&str]| silent_stdout(launcher().env("HUGESHIM_LIB_DIR", folder.path()).args(arguments));
    let shim = PathBuf::from(output(&["lib"]).trim_end());
    let mimalloc = shim.with_file_name("libmimalloc.so.3");
    let standby = shim.with_file_name("libhugeshim-standby.so");
    assert!(!output(&["cat", "/proc/self/maps"]).contains("standby") && !mimalloc.exists() && !standby.exists());
    assert!(output(&["--allocator", " MiMalloc", "cat", "/proc/self/maps"]).contains(standby.to_str().unwrap()));
    assert!(fs::read_to_string(shim.with_file_name("LICENSE.mimalloc")).unwrap().contains("Microsoft"));
    assert_eq!(output(&["lib", "--allocator", "mimalloc"]).trim_end(), mimalloc.to_str().unwrap());

    let whose = common::compile("launcher/whose_malloc");
    assert_eq!(output(&["--allocator", "mimalloc", whose.to_str().unwrap()]), "other\n");
    assert_eq!(silent_stdout(common::stock(whose).env("LD_PRELOAD", mimalloc)), "other\n");
    for program in [build("cc", &["-m32"]), build("musl-gcc", &[])].into_iter().flatten() {
        assert!(output(&["--allocator", "mimalloc", program.to_str().unwrap()]).contains("[stack]"));
    }
}

#[test]
fn an_allocator_that_uses_origin_is_loaded_by_its_own_path() {
    let allocator = library(&["-Wl,-rpath,$ORIGIN"]);
    let list = variable(launcher().arg("--allocator").arg(&allocator), "LD_PRELOAD");
    assert!(list.ends_with(allocator.to_str().unwrap()), "{list}");
}

#[test]
fn an_allocator_does_not_reach_32_bit_and_musl_programs() {
    for program in [build("cc", &["-m32"]), build("musl-gcc", &[])].into_iter().flatten() {
        let allocator = library(&[]);
        let maps = silent_stdout(launcher().arg("--allocator").arg(&allocator).arg(program));
        assert!(!maps.contains(allocator.to_str().unwrap()));
    }
}

#[test]
fn what_is_not_an_allocator_is_refused() {
    let refused = |path: PathBuf, cause| assert_refused(launcher().arg("--allocator").arg(path).arg("echo"), &[cause]);
    refused(library(&["-DNO_MALLOC"]), "does not export malloc");
    refused("mimaloc".into(), "mimalloc, jemalloc");
    refused("/dev/zero".into(), "not a regular file");
    refused("Cargo.toml".into(), "not a shared library");
    refused(common::compile("launcher/print_maps"), "not a shared library");
    refused(common::LIBRARY.into(), "the shim itself");
    if build("cc", &["-m32"]).is_some() {
        refused(library(&["-m32"]), "another architecture");
    }
}
