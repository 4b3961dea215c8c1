//! Builds this package again as `libhugeshim.so` and `libhugeshim-pool.so`, and mimalloc, for the launcher to embed.

#[cfg(feature = "launcher")]
#[path = "src/bin/hugeshim/mimalloc/build.rs"]
mod mimalloc;

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_LAUNCHER").is_some() {
        build_object("preload", "libhugeshim.so", "LIBHUGESHIM_SO");
        build_object("pool", "libhugeshim-pool.so", "LIBHUGESHIM_POOL_SO");
        #[cfg(feature = "launcher")]
        mimalloc::build();
    } else if env::var_os("CARGO_FEATURE_PRELOAD").is_some() {
        configure_object("preload");
    } else if env::var_os("CARGO_FEATURE_POOL").is_some() {
        configure_object("pool");
    }
}

fn configure_object(feature: &str) {
    println!("cargo::rustc-cfg={feature}");
    println!("cargo::rustc-link-lib=c");
    // `defs` turns a missing symbol into a link error, not a failure in someone's process. `nodelete` keeps the
    // watcher's code mapped. The C start files would only add start-up work.
    println!("cargo::rustc-link-arg=-Wl,-z,defs,-z,nodelete");
    println!("cargo::rustc-link-arg=-nostartfiles");
    // Preloading a library that is not marked would turn shadow stacks off. Ours switches stacks only inside a call.
    if env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|architecture| architecture == "x86_64") {
        println!("cargo::rustc-link-arg=-Wl,-z,shstk");
    }
    // Nothing unwinds, but Rust's prebuilt arithmetic routines for AArch64 name the unwinder's function.
    println!("cargo::rustc-link-arg=-Wl,--defsym=rust_eh_personality=0");
    // Every process writes to .data, so it must not straddle two pages. GNU ld sees to that, and ignores the flag.
    println!("cargo::rustc-link-arg=-Wl,-z,separate-loadable-segments");
}

/// Gives the launcher and the tests the path of the object in `path_variable`.
fn build_object(feature: &str, name: &str, path_variable: &str) {
    let variable = |name| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
    let (target, folder) = (variable("TARGET"), PathBuf::from(variable("OUT_DIR")).join(feature));
    for entry in std::fs::read_dir("src").expect("src is readable").flatten().filter(|e| e.file_name() != "bin") {
        println!("cargo::rerun-if-changed={}", entry.path().display());
    }
    println!("cargo::rerun-if-changed=Cargo.toml");

    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["rustc", "--lib", "--crate-type=cdylib", "--profile=preload", "--no-default-features"]);
    cargo.args(["--features", feature, "--target", &target, "--target-dir"]).arg(&folder);
    // Clippy, coverage and sanitizer flags are meant for the launcher, and features are inherited as variables.
    let features = ["CARGO_FEATURE_LAUNCHER", "CARGO_FEATURE_PRELOAD", "CARGO_FEATURE_POOL"];
    for inherited in ["RUSTC_WORKSPACE_WRAPPER", "CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS"].into_iter().chain(features) {
        cargo.env_remove(inherited);
    }
    cargo.env("CARGO_BUILD_BUILD_DIR", &folder);
    assert!(cargo.status().expect("cargo starts").success(), "{name} did not build");
    // Cargo names each after the package. The old file is removed first, since a program may have it mapped.
    let object = folder.with_file_name(name);
    let _ = std::fs::remove_file(&object);
    std::fs::copy(folder.join(target).join("preload/libhugeshim.so"), &object).expect("the object can be copied");
    println!("cargo::rustc-env={path_variable}={}", object.display());
}
