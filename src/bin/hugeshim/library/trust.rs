//! Whether a folder is fit to preload from. Whoever can change the library runs code in every program under it.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Result, ensure};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{Group, User, geteuid};

/// Checks a real path, and every folder above it.
pub fn check_place(folder: &Path) -> Result<()> {
    check_spelling(folder)?;
    folder.ancestors().try_for_each(check_owner)?;
    let flags = statvfs(folder)?.flags();
    ensure!(!flags.contains(FsFlags::ST_NOEXEC), "its file system is mounted noexec, so nothing can be loaded from it");
    Ok(())
}

/// The loader splits `LD_PRELOAD` at spaces and colons, expands `$`, and has no way to quote them.
pub fn check_spelling(path: &Path) -> Result<()> {
    for (byte, name) in [(b' ', "space"), (b':', "colon"), (b'$', "dollar sign")] {
        ensure!(!path.as_os_str().as_bytes().contains(&byte), "LD_PRELOAD cannot hold a path with a {name} in it");
    }
    Ok(())
}

/// Checks that no other user can replace what we put in this folder.
pub fn check_owner(folder: &Path) -> Result<()> {
    let found = fs::symlink_metadata(folder)?;
    ensure!(found.is_dir(), "{folder:?} is not a folder");
    ensure!(is_trusted_user(found.uid()), "{folder:?} belongs to another user, who could replace the library");
    let has = |bit| found.mode() & bit != 0;
    let shared = || has(libc::S_IWOTH) || (has(libc::S_IWGRP) && !is_private_group(found.gid()));
    ensure!(has(libc::S_ISVTX) || !shared(), "other users can write to {folder:?}, and could replace the library");
    Ok(())
}

/// This user or the administrator, whom a user namespace shows under another ID.
pub fn is_trusted_user(uid: u32) -> bool {
    uid == 0 || uid == geteuid().as_raw() || fs::metadata("/").is_ok_and(|root| root.uid() == uid)
}

/// Many systems give each user a group of their own and a umask of 002.
fn is_private_group(gid: u32) -> bool {
    let (Ok(Some(user)), Ok(Some(group))) = (User::from_uid(geteuid()), Group::from_gid(gid.into())) else {
        return false;
    };
    user.gid == group.gid && user.name == group.name && group.mem.iter().all(|member| *member == user.name)
}
