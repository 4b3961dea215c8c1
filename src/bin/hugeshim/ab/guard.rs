//! Ends the runs if we are killed by a signal that cannot be caught.
//!
//! `PR_SET_PDEATHSIG` would reach only a run's first process, and would put a full `fork` into every timing. So a shell
//! outside our tree reads the process groups to kill from a pipe, and kills the last list when the pipe closes.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, Command, Stdio};

/// A background job's stdin is /dev/null unless it is redirected.
const SCRIPT: &str =
    r#"exec 3<&0; { while read -r line; do last=$line; done; [ -z "$last" ] || kill -s KILL -- $last; } <&3 &"#;

/// Without a shell it does nothing, which is no reason to refuse an experiment.
pub struct Guard {
    pipe: Option<ChildStdin>,
    line: String,
}

impl Guard {
    /// Must come before we are a subreaper, or we would adopt the shell.
    pub fn start() -> Self {
        let mut shell = Command::new("/bin/sh");
        // In a group of its own, it survives a signal to ours.
        shell.args(["-c", SCRIPT]).env_clear().process_group(0);
        let shell = shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok();
        Self {
            pipe: shell.and_then(|mut shell| shell.stdin.take().filter(|_| shell.wait().is_ok())),
            line: String::new(),
        }
    }

    /// Replaces the list. Our own group is never on it, since our caller may be in that too.
    pub fn cover(&mut self, groups: impl IntoIterator<Item = i32>) {
        let own = nix::unistd::getpgrp().as_raw();
        let others = groups.into_iter().filter(|&group| group > 1 && group != own);
        let line: String = others.map(|group| format!("-{group} ")).chain(["\n".into()]).collect();
        if let Some(pipe) = self.pipe.as_mut().filter(|_| line != self.line) {
            // This fails only if someone has killed the shell.
            let _ = pipe.write_all(line.as_bytes());
        }
        self.line = line;
    }
}
