//! One look at one live process, with or without the shim.

use anyhow::{Result, ensure};
use hugeshim::Live;
use hugeshim::units::{LEAST_HUGE, SECOND};
use procfs::FromBufRead;
use procfs::process::{MemoryMaps, Process};
use serde::Serialize;

use super::card::{self, Silence};
use super::guess::Outside;
use crate::cause::Cause;
use crate::host::program::{Binaries, executable};
use crate::host::variables::Variables;
use crate::host::{Thp, proc};
use crate::report::{Amounts, Effect, Reason, Sample, Source, Usage};

#[derive(Serialize)]
pub struct Snapshot {
    pub pid: i32,
    pub program: String,
    pub shim_loaded: bool,
    /// `active`, the first reason why not, or `unknown`.
    pub state: String,
    pub policy: Option<&'static str>,
    pub cpu_seconds: f64,
    pub shim_seconds: f64,
    #[serde(flatten)]
    pub effect: Option<Effect>,
    pub minor_faults: u64,
    pub major_faults: u64,
    pub anon_bytes: u64,
    pub huge_bytes: u64,
    #[serde(serialize_with = "crate::report::as_object")]
    pub kinds: Amounts<Usage>,
    /// States first, then the largest.
    pub causes: Vec<Found>,
}

#[derive(Serialize)]
pub struct Found {
    #[serde(flatten)]
    pub cause: Cause,
    source: Source,
    pub bytes: u64,
}

/// The process's card, or `None` if it has not loaded the shim.
type Answer = Option<Result<Live, Silence>>;

impl Snapshot {
    pub fn take(process: &Process, thp: &Thp, binaries: &mut Binaries) -> Result<Self> {
        let (pid, thread) = (process.pid, proc::live_thread(process));
        let process = thread.as_ref().unwrap_or(process);
        let smaps = proc::bytes(process, "smaps")?;
        let mappings = &MemoryMaps::from_buf_read(String::from_utf8_lossy(&smaps).as_bytes())?.0;
        let variables = Variables::new(process.environ().unwrap_or_default());
        let outside = Outside { process, mappings, binary: executable(process.pid, thp, binaries), variables };
        let answer = outside.has_shim().then(|| card::read(process, mappings));
        let live = answer.as_ref().and_then(|answer| answer.as_ref().ok());

        let unknown = Live::unknown(thp.sizes());
        let pagemap = process.open_relative("pagemap").ok();
        let memory = live.unwrap_or(&unknown).snapshot(&smaps, &card::reader(pagemap.as_ref()));
        let usage = |[bytes, huge_bytes]: [usize; 2]| Usage { bytes: bytes as u64, huge_bytes: huge_bytes as u64 };
        let kinds =
            memory.kinds().filter(|(_, [bytes, _])| *bytes > 0).map(|(kind, sizes)| (kind.into(), usage(sizes)));
        let own_name = live.map(Live::program).filter(|name| !name.is_empty());
        let program =
            own_name.map_or_else(|| outside.name().to_string_lossy().into(), |it| String::from_utf8_lossy(it).into());
        let states = states(live, &outside, thp);

        // It comes last, so that a process which ended halfway through is not shown in part.
        let stat = process.stat()?;
        ensure!(
            !mappings.is_empty() && stat.vsize > 0,
            "process {pid} has no memory: it has exited, or is a kernel thread"
        );
        let mut snapshot = Self {
            pid,
            program,
            shim_loaded: answer.is_some(),
            state: states.first().map_or(live.map_or("unknown", Live::state), |state| &state.cause).into(),
            policy: live.map(|live| live.policy().name()),
            cpu_seconds: (stat.utime + stat.stime) as f64 / procfs::ticks_per_second() as f64,
            shim_seconds: live.map_or(0.0, |live| live.figures().spent as f64 / SECOND as f64),
            effect: live.map(|live| Effect {
                added_huge_bytes: memory.added as u64,
                saved_faults: live.saved_faults() as u64,
                wasted_seconds: live.figures().wasted as f64 / SECOND as f64,
            }),
            minor_faults: stat.minflt,
            major_faults: stat.majflt,
            anon_bytes: memory.anonymous as u64,
            huge_bytes: memory.anonymous_huge as u64,
            kinds: kinds.collect(),
            causes: Vec::new(),
        };
        snapshot.causes = snapshot.explain(states, memory.reasons.missed.iter(), &answer, &outside);
        Ok(snapshot)
    }

    fn explain(
        &self,
        states: Vec<Cause>,
        missed: impl Iterator<Item = (&'static str, usize)>,
        answer: &Answer,
        outside: &Outside,
    ) -> Vec<Found> {
        let widen = |(cause, bytes)| (cause, bytes as u64);
        let has_own_allocator = matches!(answer, Some(Ok(_))) && outside.has_own_allocator();
        let mut reasons = Reason::list(missed.map(widen), &self.kinds, has_own_allocator);
        if let Some(Ok(live)) = answer {
            reasons.retain(|_| states.is_empty());
            reasons.extend(Reason::of_pool(live.pool_missed().map(widen), &self.kinds));
        } else {
            // What the shim has seen is not known. A program's own advice holds whatever the state.
            let is_known = |name| name == "program" || states.is_empty() && !matches!(name, "unseen" | "shared");
            reasons.retain(|reason| is_known(reason.name) && reason.bytes >= LEAST_HUGE as u64);
        }
        reasons.sort_by_key(|reason| std::cmp::Reverse(reason.bytes));

        let silence = answer.as_ref().and_then(|answer| answer.as_ref().err()?.cause());
        let bytes = self.anon_bytes.saturating_sub(self.huge_bytes);
        let whole = states.into_iter().chain(silence).map(|cause| Found { cause, source: Source::State, bytes });
        let parts = reasons.iter().map(|it| Found { cause: Cause::named(it.name), source: it.source, bytes: it.bytes });
        let ignored = outside.variables.settings().1.into_iter().filter(|_| self.shim_loaded);
        whole.chain(parts).chain(ignored.map(|cause| Found { cause, source: Source::Inferred, bytes: 0 })).collect()
    }

    /// It completes "the shim is".
    pub fn standing(&self) -> String {
        match (self.state.as_str(), self.policy) {
            _ if !self.shim_loaded => "not loaded".into(),
            ("active", Some(policy)) => format!("active, with policy {policy}"),
            ("off", _) => "off".into(),
            ("unknown", _) => "loaded, but its state cannot be read".into(),
            (state, _) => format!("loaded, but makes no huge pages ({state})"),
        }
    }

    pub fn anonymous(&self) -> Usage {
        Usage { bytes: self.anon_bytes, huge_bytes: self.huge_bytes }
    }

    pub fn sample(&self) -> Sample<'_> {
        let reasons = self.causes.iter().map(|Found { cause, source, bytes }| Reason {
            source: *source,
            name: &cause.cause,
            bytes: *bytes,
            detail: cause.detail.as_deref(),
        });
        Sample {
            program: &self.program,
            cpu_seconds: self.cpu_seconds,
            shim_seconds: self.shim_seconds,
            effect: self.effect,
            minor_faults: self.minor_faults,
            major_faults: self.major_faults,
            mthp_bytes: 0,
            anonymous: self.anonymous(),
            kinds: &self.kinds,
            reasons: reasons.collect(),
        }
    }
}

/// Why the shim makes no huge pages.
fn states(live: Option<&Live>, outside: &Outside, thp: &Thp) -> Vec<Cause> {
    let host = outside.host_state(thp);
    match live {
        None => outside.states().into_iter().chain(host).collect(),
        Some(live) if live.state() == "active" => host.filter(|_| !live.has_read_host()).into_iter().collect(),
        // The host's own finding has the particulars.
        Some(live) => vec![host.filter(|it| it.cause == live.state()).unwrap_or_else(|| Cause::named(live.state()))],
    }
}
