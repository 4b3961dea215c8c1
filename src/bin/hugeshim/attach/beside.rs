//! `run --attach`: follows the command's tree from a thread of the launcher.

use std::io::{self, PipeWriter};
use std::os::fd::AsFd;
use std::thread::{self, JoinHandle};

use super::follower::Follower;
use super::terms::Terms;
use crate::environment::Environment;
use crate::host::select::Selection;

/// Dropping it ends the thread, and waits until every record has been written.
pub struct Beside(Option<(PipeWriter, JoinHandle<()>)>);

impl Beside {
    /// The thread inherits the caller's signal mask, which must block everything.
    pub fn start(command: i32, environment: &Environment) -> io::Result<Self> {
        let ((stopped, stop), terms) = (io::pipe()?, Terms::new(environment));
        let thread = thread::Builder::new().name("attach".into()).spawn(move || {
            let mut follower = Follower::new(terms, Selection::descendants());
            // It fails for a command that has ended already.
            if follower.add(command).is_ok() {
                follower.round();
                while follower.wait(stopped.as_fd()) {
                    follower.round();
                }
            }
            follower.finish();
        })?;
        Ok(Self(Some((stop, thread))))
    }
}

impl Drop for Beside {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            // The exit status is the command's, whatever has become of the thread.
            let _ = thread.join();
        }
    }
}
