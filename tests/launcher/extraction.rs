//! Where the library goes, and the places that are refused.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::common::{self, LAUNCHER, LIBRARY, launcher, stock, succeed};
use crate::{NOBODY, assert_refused, have_root, install, is_root, private_mounts, public_folder, set_mode, stdout};

const REMEDY: &str = "HUGESHIM_LIB_DIR";

fn lib_in(folder: impl AsRef<Path>) -> Command {
    let mut command = launcher();
    command.args(["lib", "--lib-dir"]).arg(folder.as_ref());
    command
}

fn printed_path(command: &mut Command) -> PathBuf {
    stdout(command).trim_end().into()
}

/// A copy of the launcher in `folder`, run by an ordinary user with the given home.
fn as_user(folder: &Path, home: &Path) -> Command {
    let copy = folder.join("bin/hugeshim");
    if !copy.exists() {
        install(LAUNCHER, &copy);
    }
    let mut command = stock(copy);
    command.current_dir("/").env("HOME", home).env_remove("XDG_CACHE_HOME");
    if is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

fn users_home(folder: &Path) -> PathBuf {
    let home = folder.canonicalize().unwrap().join("home");
    fs::create_dir(&home).unwrap();
    chown(&home, is_root().then_some(NOBODY), None).unwrap();
    set_mode(&home, 0o755);
    home
}

#[test]
fn the_library_is_written_once_to_a_versioned_path() {
    let folder = public_folder();
    let path = printed_path(&mut lib_in(&folder));
    assert!(path.to_str().unwrap().contains(env!("CARGO_PKG_VERSION")));
    assert_eq!(fs::read(&path).unwrap(), fs::read(LIBRARY).unwrap());
    let inode = path.metadata().unwrap().ino();
    assert_eq!(printed_path(&mut lib_in(&folder)).metadata().unwrap().ino(), inode);
}

#[test]
fn racing_launchers_all_load_the_library() {
    let folder = public_folder();
    let mut command = launcher();
    command.arg("--lib-dir").arg(folder.path().join("a/b")).args(["grep", "-q", "libhugeshim", "/proc/self/maps"]);
    let racers: Vec<_> = (0..24).map(|_| command.stderr(Stdio::piped()).spawn().unwrap()).collect();
    for output in racers.into_iter().map(|racer| racer.wait_with_output().unwrap()) {
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

#[test]
fn a_damaged_copy_is_repaired() {
    let folder = public_folder();
    let path = printed_path(&mut lib_in(&folder));
    let listing = || stdout(Command::new("find").arg(folder.path()).args(["-printf", "%p %m %l\n"]));
    let sorted = || listing().lines().map(String::from).collect::<std::collections::BTreeSet<_>>();
    let (bytes, files) = (fs::read(LIBRARY).unwrap(), sorted());
    let damages: [&dyn Fn(); 6] = [
        &|| fs::write(&path, &bytes[..100]).unwrap(),
        &|| fs::write(&path, vec![0; bytes.len()]).unwrap(),
        &|| set_mode(&path, 0o666),
        &|| fs::remove_file(&path).unwrap(),
        &|| fs::remove_file(&path).and_then(|()| symlink(LIBRARY, &path)).unwrap(),
        &|| fs::remove_dir_all(path.with_file_name(std::env::consts::ARCH)).unwrap(),
    ];
    for damage in damages {
        damage();
        assert_eq!(printed_path(&mut lib_in(&folder)), path);
        assert!(fs::read(&path).unwrap() == bytes);
        assert_eq!(sorted(), files);
    }
}

#[test]
fn a_path_that_the_loader_would_misread_is_refused() {
    let folder = public_folder();
    for (name, cause) in [("a b", "space"), ("a:b", "colon"), ("$LIB", "dollar")] {
        let place = folder.path().join(name);
        assert_refused(&mut lib_in(&place), &[cause, REMEDY]);
        assert!(!place.exists());
    }
}

#[test]
fn a_place_that_others_can_write_to_is_refused() {
    let folder = public_folder();
    let place = folder.path().join("below");
    succeed(&mut lib_in(&place));
    set_mode(&folder, 0o777);
    assert_refused(&mut lib_in(&place), &["other users can write", REMEDY]);
    set_mode(&folder, 0o1777);
    succeed(&mut lib_in(&place));
    if have_root() {
        chown(&place, Some(NOBODY), None).unwrap();
        assert_refused(&mut lib_in(&place), &["another user", REMEDY]);
        chown(&place, Some(0), Some(NOBODY)).unwrap();
        set_mode(&place, 0o775);
        assert_refused(&mut lib_in(&place), &["other users can write", REMEDY]);
        chown(&place, None, Some(0)).unwrap();
        succeed(&mut lib_in(&place));
    }
}

#[test]
fn noexec_and_read_only_mounts_are_named() {
    let folder = public_folder();
    for (option, cause) in [("noexec", "noexec"), ("ro", "Read-only")] {
        let script = format!(r#"mount -t tmpfs -o {option} none "$1"; exec "$0" --lib-dir "$1" echo ran"#);
        let Some(mut shell) = private_mounts(&script) else { return };
        assert_refused(shell.arg(folder.path()), &[cause, REMEDY]);
    }
}

#[test]
fn an_ordinary_user_gets_their_own_cache() {
    let folder = public_folder();
    let home = users_home(folder.path());
    let lib = || {
        let mut command = as_user(folder.path(), &home);
        command.arg("lib");
        command
    };
    set_mode(&home, 0o555);
    assert_refused(&mut lib(), &[home.to_str().unwrap(), "Permission denied", REMEDY]);
    set_mode(&home, 0o755);
    assert!(printed_path(&mut lib()).starts_with(home.join(".cache/hugeshim")));
    assert!(printed_path(lib().env("XDG_CACHE_HOME", "relative")).starts_with(home.join(".cache/hugeshim")));
    assert!(printed_path(lib().env("XDG_CACHE_HOME", home.join("other"))).starts_with(home.join("other/hugeshim")));
}

#[test]
fn a_nested_launcher_needs_no_home() {
    let folder = public_folder();
    let mut command = as_user(folder.path(), &users_home(folder.path()));
    command.args(["run", "env", "HOME=/nonexistent"]).arg(folder.path().join("bin/hugeshim"));
    succeed(command.args(["grep", "-q", "libhugeshim", "/proc/self/maps"]));
}

#[test]
fn fakeroot_gets_the_users_cache() {
    if !common::have("fakeroot") {
        return;
    }
    let folder = public_folder();
    let home = users_home(folder.path());
    let mut command = as_user(folder.path(), &home);
    command.args(["run", "env", "-u", "LD_PRELOAD", "fakeroot"]).arg(folder.path().join("bin/hugeshim"));
    assert_eq!(succeed(command.args(["sh", "-c", "grep -q libhugeshim /proc/self/maps && id -u"])).stdout, b"0\n");
}

#[test]
fn an_installed_launcher_uses_the_installed_library_if_it_is_the_same() {
    let prefix = public_folder();
    let home = users_home(prefix.path());
    let extracted = printed_path(&mut lib_in(prefix.path().join("lib")));
    let installed = home.with_file_name("lib/hugeshim/libhugeshim.so");
    fs::rename(extracted.parent().unwrap(), installed.parent().unwrap()).unwrap();
    assert_eq!(printed_path(as_user(prefix.path(), &home).arg("lib")), installed);
    assert!(!home.join(".cache").exists());

    fs::write(&installed, "another version").unwrap();
    assert!(printed_path(as_user(prefix.path(), &home).arg("lib")).starts_with(&home));
}
