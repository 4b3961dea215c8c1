//! Brings records out of a sandbox that mounts the report read-only, where the library writes to a pipe beside it.

use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::thread::{self, JoinHandle};

use hugeshim::settings::PIPE_SUFFIX;
use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::sys::stat::Mode;

/// The library opens the pipe for reading too. Like the report, it is guarded by its random name.
const MODE: u32 = 0o666;
/// The library never waits for room. This is the most that any user may ask for, and holds a thousand records.
const CAPACITY: i32 = 1 << 20;

pub struct Relay {
    pipe: File,
    copier: JoinHandle<io::Result<()>>,
}

impl Relay {
    pub fn start(report: &Path) -> io::Result<Self> {
        let mut path = report.as_os_str().to_owned();
        path.push(PIPE_SUFFIX);
        nix::unistd::mkfifo(path.as_os_str(), Mode::empty())?;
        fs::set_permissions(&path, Permissions::from_mode(MODE))?;
        let pipe = File::options().read(true).write(true).open(&path)?;
        // A smaller pipe only fills sooner.
        let _ = fcntl(&pipe, FcntlArg::F_SETPIPE_SZ(CAPACITY));
        let (from, to) = (pipe.try_clone()?, File::options().append(true).open(report)?);
        // The thread inherits this mask, and so takes no signal that is meant for the command.
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let copier = thread::Builder::new().spawn(|| copy(from, to));
        mask.thread_set_mask()?;
        Ok(Self { pipe, copier: copier? })
    }

    /// Returns once all that has been sent is in the report. A daemon may hold the pipe, so an empty line ends it.
    pub fn finish(mut self) -> io::Result<()> {
        self.pipe.write_all(b"\n\n")?;
        self.copier.join().expect("copying does not panic")
    }
}

/// One write for each line, since other processes append to the report too. It reads on after an error, or the pipe
/// would fill.
fn copy(pipe: File, mut report: File) -> io::Result<()> {
    let lines = BufReader::new(pipe).split(b'\n').map_while(Result::ok).take_while(|line| !line.is_empty());
    let mut outcome = Ok(());
    for line in lines {
        outcome = outcome.and_then(|()| report.write_all(&[&line[..], b"\n"].concat()));
    }
    outcome
}
