//! The shared libraries that a program loads at start-up, found without running it or its loader.

use std::collections::HashSet;
use std::env;
use std::path::{Path, PathBuf};

use procfs::process::{MMapPath, Process};

use crate::host::elf::Binary;
use crate::host::proc;

/// Searched after the folder of this process's own C library.
const USUAL_FOLDERS: &[&str] = &["/usr/local/lib", "/usr/lib64", "/usr/lib"];

/// Libraries that only /etc/ld.so.cache knows of are left out.
pub fn of(path: &Path, binary: &Binary, huge_page_bytes: u64) -> Vec<(PathBuf, Binary)> {
    let mut system: Vec<_> = env::split_paths(&env::var_os("LD_LIBRARY_PATH").unwrap_or_default()).collect();
    system.retain(|folder| folder.is_absolute());
    system.extend(own_libc_folder());
    system.extend(USUAL_FOLDERS.iter().map(PathBuf::from));

    let (mut files, mut seen) = (vec![(path.to_path_buf(), binary.clone())], HashSet::new());
    let mut next = 0;
    while let Some((user, Binary { needed, search_path, .. })) = files.get(next).cloned() {
        let real = user.canonicalize().unwrap_or(user);
        let origin = real.parent().unwrap_or(&real).to_string_lossy();
        let own =
            search_path.iter().map(|folder| folder.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin).into());
        let folders: Vec<PathBuf> = own.chain(system.iter().cloned()).collect();
        for name in needed.iter().filter(|&name| seen.insert(name.clone())) {
            files.extend(folders.iter().map(|folder| folder.join(name)).find_map(|path| {
                let library =
                    Binary::inspect(&path, huge_page_bytes).ok().filter(|library| library.bits == binary.bits)?;
                Some((path, library))
            }));
        }
        next += 1;
    }
    files.split_off(1)
}

fn own_libc_folder() -> Option<PathBuf> {
    let mappings = proc::smaps(&Process::myself().ok()?).ok()?;
    let is_libc = |name: &str| name.starts_with("libc.so") || name.starts_with("libc-");
    let libc = mappings.iter().find(|mapping| proc::file_name(mapping).is_some_and(is_libc))?;
    let MMapPath::Path(path) = &libc.pathname else { return None };
    path.parent().map(Into::into)
}
