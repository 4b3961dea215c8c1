//! Counts what a shape does between its calls of `toggle_counting`. Unlike times, counts hold on a loaded machine.

use std::process::Command;

use super::shapes::wrapped;
use super::{compile, stock};

/// `command` under a tracer that adds the figures `calls`, `brk_calls`, `collapses`, `new_threads` and `waits`.
pub fn counting_calls(command: &Command) -> Command {
    counting("calls", command)
}

/// `command` under a tracer that adds the figure `instructions`, for the main thread.
pub fn counting_instructions(command: &Command) -> Command {
    counting("instructions", command)
}

fn counting(what: &str, command: &Command) -> Command {
    // A report would add calls of its own.
    let mut tracer = stock("env");
    tracer.args(["-u", "HUGESHIM_REPORT"]).arg(compile("preload/wrappers/counted")).arg(what);
    wrapped(tracer, command)
}
