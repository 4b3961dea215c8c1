//! The file through which processes share what they learn. The library maps it, and never creates it.
//!
//! A ledger is advice only, so whatever goes wrong with the user's just means that there is none.

use std::env;
use std::fs::{self, File, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::unistd::geteuid;

/// All zeroes is an empty ledger.
const SIZE: u64 = 4096;
const MODE: u32 = 0o600;

/// This user's ledger. Both places vanish at logout or reboot, and stale prices with them.
pub fn of_user() -> Option<PathBuf> {
    let user = geteuid().as_raw();
    // `su` keeps the variable, and the folder is then someone else's.
    let is_ours = |folder: &PathBuf| folder.is_absolute() && fs::metadata(folder).is_ok_and(|it| it.uid() == user);
    let runtime = env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from).filter(is_ours);
    let places =
        [runtime.map(|it| it.join("hugeshim.ledger")), Some(format!("/dev/shm/hugeshim-{user}.ledger").into())];
    places.into_iter().flatten().find(|path| keep(path, user).is_some())
}

/// Creates or mends the file, unless someone else may have put it there.
fn keep(path: &Path, user: u32) -> Option<()> {
    let file = options().create(true).open(path).ok()?;
    let found = file.metadata().ok().filter(|it| it.is_file() && it.uid() == user && it.nlink() == 1)?;
    if found.mode() & 0o7777 != MODE {
        file.set_permissions(Permissions::from_mode(MODE)).ok()?;
    }
    if found.len() != SIZE {
        file.set_len(SIZE).ok()?;
    }
    Some(())
}

/// Makes an empty ledger. A file that is there already is left as it is, and is an error.
pub fn create(path: &Path) -> io::Result<()> {
    // One that stayed short, as under `ulimit -f`, would never be mended.
    options().create_new(true).open(path)?.set_len(SIZE).inspect_err(|_| _ = fs::remove_file(path))
}

/// Puts an empty ledger in place of the old one. A process that still has that mapped keeps it.
pub fn renew(path: &Path) -> io::Result<()> {
    // If this matters, the next step fails too.
    let _ = fs::remove_file(path);
    create(path)
}

fn options() -> OpenOptions {
    let mut options = File::options();
    options.read(true).write(true).mode(MODE).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_NOCTTY);
    options
}
