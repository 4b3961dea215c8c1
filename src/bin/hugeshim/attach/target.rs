//! One process that is followed, through each program that it runs.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use super::handle::Handle;
use super::image::{Image, layout};
use super::outcome::Outcome;
use super::pace::Pulse;
use super::pagemap::Pagemap;
use super::terms::Terms;
use crate::host::proc;
use crate::host::program::Binaries;
use crate::text;

/// The naps while a process runs, and while it is idle or has the shim. A wake-up takes about 0.1 ms on a VM.
pub const BUSY_NAP: Duration = Duration::from_millis(50);
const IDLE_NAP: Duration = Duration::from_millis(250);

pub struct Target {
    pub handle: Handle,
    pub pulse: Pulse,
    pub image: Option<Image>,
    pub due: Instant,
    /// Its last turn left nothing to do at once.
    pub is_settled: bool,
}

/// The next multiple of `nap` since `epoch`, so that one wake-up serves every process.
pub fn next_tick(epoch: Instant, nap: Duration) -> Instant {
    epoch + nap * (epoch.elapsed().div_duration_f64(nap) as u32 + 1)
}

impl Target {
    pub fn open(pid: i32) -> Result<Self> {
        ensure!(pid != std::process::id().cast_signed(), "process {pid} is this command");
        let handle = Handle::open(pid)?;
        let pulse = Pulse::new(handle.cpu_time().unwrap_or_default());
        Ok(Self { handle, pulse, image: None, due: Instant::now(), is_settled: false })
    }

    /// Tests that its memory is within our reach as it now stands.
    pub fn check(&self, terms: &Terms) -> Result<()> {
        let process = &self.handle.process;
        let pid = process.pid;
        match (process.stat().map_or(0, |stat| stat.vsize), proc::live_thread(process)) {
            (0, Some(thread)) if thread.pid != pid => {
                bail!("the main thread of process {pid} has ended, and the kernel then takes no advice for it")
            }
            (0, _) => bail!("process {pid} has no memory: it has exited, or is a kernel thread"),
            _ => Pagemap::open(process, terms.sizes).map(drop),
        }
    }

    /// Returns the outcome of a program that the process has left by `exec`.
    pub fn turn(&mut self, epoch: Instant, terms: &Terms, binaries: &mut Binaries) -> Option<Outcome> {
        let now = Instant::now();
        let has_run = self.handle.cpu_time().is_some_and(|cpu| self.pulse.take(now, cpu));
        let replaced = (has_run || self.image.is_none()).then(|| self.refresh(terms, binaries)).flatten();
        let spent = self.spent();
        // It fails in the middle of an exec or an exit, and once the process has changed its user.
        let served = self.image.as_mut().map(|image| image.serve(&self.handle, &self.pulse, terms));
        self.is_settled = !matches!(served, Some(Ok(true)));
        let is_quiet = self.pulse.is_idle || self.image.as_ref().is_some_and(Image::is_left_to_shim);
        self.due = match (self.is_settled, is_quiet) {
            (true, true) => next_tick(epoch, IDLE_NAP),
            (true, false) => next_tick(epoch, BUSY_NAP),
            (false, true) => now,
            // A process that is at work gets as long to itself as it may just have been held up.
            (false, false) => Instant::now() + (self.spent() - spent).min(BUSY_NAP),
        };
        replaced
    }

    fn spent(&self) -> Duration {
        self.image.as_ref().map_or(Duration::ZERO, |image| image.outcome.work.spent)
    }

    fn refresh(&mut self, terms: &Terms, binaries: &mut Binaries) -> Option<Outcome> {
        // A process with no address space, or half of one, shows its code at 0.
        let stat = self.handle.process.stat().ok().filter(|stat| stat.startcode != 0)?;
        let replaced = self.image.take_if(|image| image.layout != layout(&stat));
        let image = self.image.get_or_insert_with(|| Image::new(&self.handle, &stat, terms, binaries));
        image.update(&stat, terms);
        image.outcome.cpu = self.pulse.cpu;
        // A wrapper's line might come after that of its successor, which is given the wrapper's time anyway.
        replaced.map(|image| {
            let is_notable = image.outcome.work.promoted_bytes > 0;
            conclude(image, None, Some("exec").filter(|_| is_notable), terms)
        })
    }

    pub fn finish(self, terms: &Terms) -> Option<Outcome> {
        let (mut image, has_ended) = (self.image?, self.handle.has_ended());
        // The counters last until the process is reaped.
        let (cpu, stat) = (self.handle.cpu_time(), self.handle.process.stat().ok());
        let is_same = stat.as_ref().is_some_and(|stat| layout(stat) == image.layout);
        if let Some((cpu, stat)) = cpu.zip(stat).filter(|_| has_ended || is_same) {
            image.update(&stat, terms);
            image.outcome.cpu = cpu;
        }
        Some(conclude(image, is_same.then_some(&self.handle), Some(if has_ended { "exit" } else { "detach" }), terms))
    }
}

/// With an `end`, it writes the program's record.
fn conclude(image: Image, handle: Option<&Handle>, end: Option<&str>, terms: &Terms) -> Outcome {
    let mark = image.layout.into_iter().fold(0, |mark, address| mark ^ address);
    let outcome = image.finish(handle, terms);
    let is_ours = outcome.before.is_some() && !outcome.has_shim && !terms.is_dry;
    if let Some((path, end)) = terms.report.as_ref().zip(end).filter(|_| is_ours)
        && let Err(error) = outcome.append_to(path, end, mark)
        && terms.is_explicit
    {
        text::warn(&format!("cannot write the report {}: {error}", text::path(path)));
    }
    outcome
}
