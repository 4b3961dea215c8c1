//! Runs a command with a deadline, and records everything that a user could see of it.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;

/// Only a hang takes this long, even under emulation.
const DEADLINE: Duration = Duration::from_secs(180);

#[derive(Debug)]
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    /// The names and contents of the files left in the working folder.
    files: String,
}

impl Outcome {
    /// Runs `command` in an empty folder. Panics if it hangs.
    pub fn of(command: &mut Command) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let [folder, stdout, stderr] = ["work", "stdout", "stderr"].map(|name| scratch.path().join(name));
        fs::create_dir(&folder).unwrap();
        command.current_dir(&folder).process_group(0).stdin(Stdio::null());
        command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
        let mut child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let group = format!("-{}", child.id());
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || sender.send(child.wait().unwrap()));
        let Ok(status) = receiver.recv_timeout(DEADLINE) else {
            Command::new("sh").args(["-c", "kill -KILL $0", &group]).status().unwrap();
            panic!("{command:?} hung\n{}", text(&stderr));
        };
        Self { status, stdout: text(&stdout), stderr: text(&stderr), files: list_files(&folder) }
    }

    /// Panics at the first line that differs from `stock`.
    pub fn assert_same(&self, stock: &Self, command: &Command) {
        assert_eq!(self.status, stock.status, "{command:?}: {}\n{}", self.status, self.stderr);
        let parts = [
            ("stdout", &self.stdout, &stock.stdout),
            ("stderr", &self.stderr, &stock.stderr),
            ("files", &self.files, &stock.files),
        ];
        if let Some((part, ours, theirs)) = parts.into_iter().find(|(_, ours, theirs)| ours != theirs) {
            let same = ours.lines().zip(theirs.lines()).take_while(|(ours, theirs)| ours == theirs).count();
            let near = |text: &str| text.lines().skip(same.saturating_sub(3)).take(5).collect::<Vec<_>>().join("\n");
            panic!("{command:?}: {part} differs at line {}\nstock:\n{}\nshim:\n{}", same + 1, near(theirs), near(ours));
        }
    }
}

pub fn text(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()
}

fn list_files(folder: &Path) -> String {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let contents = |path: &Path| if path.is_file() { text(path) } else { String::new() };
    paths.iter().map(|path| format!("{:?}\n{}\n", path.file_name().unwrap(), contents(path))).collect()
}
