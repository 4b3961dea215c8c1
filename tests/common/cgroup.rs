//! Real limits on memory, and the kernel's own count of what is charged.

use std::path::Path;
use std::process::Command;

use super::shapes::wrapped;
use super::{skip, stock};

/// A memory cgroup below our own, which is removed again.
pub struct Cgroup(pub tempfile::TempDir);

impl Cgroup {
    pub fn new() -> Option<Self> {
        let memberships = std::fs::read_to_string("/proc/self/cgroup").unwrap();
        let v1 = memberships.lines().find_map(|line| Some(format!("memory{}", line.split_once(":memory:")?.1)));
        let own = v1.or_else(|| memberships.lines().find_map(|line| line.strip_prefix("0::/").map(String::from)));
        let made = own.and_then(|own| tempfile::tempdir_in(Path::new("/sys/fs/cgroup").join(own)).ok()).map(Self);
        let usable = made.filter(|cgroup| cgroup.file(["limit_in_bytes", "max"]).is_some());
        if usable.is_none() {
            skip("a memory cgroup cannot be made");
        }
        usable
    }

    /// By its v1 or its v2 name.
    pub fn file(&self, names: [&str; 2]) -> Option<std::path::PathBuf> {
        names.map(|name| self.0.path().join(format!("memory.{name}"))).into_iter().find(|path| path.exists())
    }

    pub fn bytes(&self, names: [&str; 2]) -> u64 {
        std::fs::read_to_string(self.file(names).unwrap()).unwrap().trim().parse().unwrap()
    }

    pub fn containing(&self, command: &Command) -> Command {
        let mut shell = stock("sh");
        shell.args(["-ec", r#"echo $$ > "$0/cgroup.procs"; exec "$@""#]).arg(self.0.path());
        wrapped(shell, command)
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir(self.0.path());
    }
}
