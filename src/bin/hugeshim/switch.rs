//! `hugeshim off` and `hugeshim on`: they write one byte in a live process, which the library reads when it next works.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use procfs::process::{MemoryMaps, Process};

use crate::host::select::{Family, Selection};
use crate::host::{Thp, proc};
use crate::status::card::Card;
use crate::text;

/// The watcher naps for 0.1 s at most, and on a busy host it then waits for a core.
const PATIENCE: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(10);
const LATE: &str = "off, but withdraws its advice only when the program next maps or frees memory";
const RIGHTS: &str = "that takes its own user or, if the process has changed user or Yama is on, CAP_SYS_PTRACE. \
                      Use sudo. In Docker add --cap-add SYS_PTRACE";

pub fn run(selection: &Selection, is_on: bool) -> Result<ExitCode> {
    let (mut switched, mut has_failed) = (Vec::new(), false);
    for pid in selection.extended(selection.pids().collect(), &mut Family::default()) {
        let is_given = selection.pids().any(|given| given == pid);
        match switch(pid, is_on) {
            Ok(Ok(card)) => switched.push((pid, card)),
            // A tree may hold programs without the shim, and its root may be one.
            Ok(Err(reason)) => {
                text::warn(&format!("process {pid} has nothing to switch: {reason}"));
                has_failed |= is_given && !selection.tree;
            }
            Err(_) if !is_given && !Process::new(pid).is_ok_and(|it| it.is_alive()) => {}
            Err(error) => {
                text::warn(&format!("{error:#}"));
                has_failed = true;
            }
        }
    }
    ensure!(!switched.is_empty(), "no process was switched");
    let deadline = Instant::now() + PATIENCE;
    for (pid, card) in &switched {
        let name = card.read().map(|live| text::name(&String::from_utf8_lossy(live.program()))).unwrap_or_default();
        let outcome = if is_on {
            "on. It starts work when the program next maps memory".into()
        } else {
            await_off(card, deadline)
        };
        text::print(&format!("{name} (PID {pid}): the shim is {outcome}.\n"))?;
    }
    if !is_on && Thp::detect().mode.as_deref() == Some("always") {
        text::note("this host's THP mode is always, so the kernel goes on giving huge pages without the shim");
    }
    Ok(ExitCode::from(u8::from(has_failed)))
}

/// The inner error says why the process has no shim at work.
fn switch(pid: i32, is_on: bool) -> Result<Result<Card, String>> {
    let thread = proc::live_thread(&proc::open(pid)?).with_context(|| format!("process {pid} has ended"))?;
    let memory = File::options().read(true).write(true).open(format!("/proc/{}/mem", thread.pid));
    let memory = memory.map_err(|error| anyhow!("cannot write to process {pid} ({}): {RIGHTS}", error.kind()))?;
    let mappings = proc::parse::<MemoryMaps>(&thread, "maps")?.0;
    if !proc::has_shim(&mappings) {
        return Ok(Err("it was started without the shim".into()));
    }
    let unreadable = || anyhow!("process {pid} runs another release of the library, or is just starting or ending");
    let card = Card::find(memory, &mappings).map_err(|_| unreadable())?;
    let live = card.read().ok_or_else(unreadable)?;
    let Some(address) = live.switch() else {
        return Ok(Err(format!("the shim does not work in it ({}), and only a restart can change that", live.state())));
    };
    let written = card.memory.write_all_at(&[u8::from(!is_on)], address as u64);
    written.with_context(|| format!("cannot write to process {pid}"))?;
    Ok(Ok(card))
}

/// Only the process itself can withdraw its advice. The result completes "the shim is".
fn await_off(card: &Card, deadline: Instant) -> String {
    loop {
        match card.read().and_then(|live| live.advice_left()) {
            None => return "off. The huge pages that it has made stay".into(),
            Some(0) if Instant::now() >= deadline => return LATE.into(),
            Some(bytes) if Instant::now() >= deadline => {
                let size = text::size(bytes as u64);
                return format!("{LATE}.\nUntil then the kernel may put up to {size} more on huge pages");
            }
            Some(_) => std::thread::sleep(POLL),
        }
    }
}
