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
pub struct Guard(Option<ChildStdin>);

impl Guard {
    /// Must come before we are a subreaper, or we would adopt the shell.
    pub fn start() -> Self {
        let mut shell = Command::new("/bin/sh");
        // In a group of its own, it survives a signal to ours.
        shell.args(["-c", SCRIPT]).env_clear().process_group(0);
        Self(shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok().and_then(
            |mut shell| {
                let pipe = shell.stdin.take();
                shell.wait().ok().and(pipe)
            },
        ))
    }

    /// Replaces the list. Our own group is never on it, since our caller may be in that too.
    pub fn cover(&self, groups: impl IntoIterator<Item = i32>) {
        let own = nix::unistd::getpgrp().as_raw();
        let others = groups.into_iter().filter(|&group| group > 1 && group != own);
        let line: String = others.map(|group| format!("-{group} ")).chain(["\n".into()]).collect();
        // This fails only if someone has killed the shell.
        let _ = self.0.as_ref().map(|mut pipe| pipe.write_all(line.as_bytes()));
    }
}
