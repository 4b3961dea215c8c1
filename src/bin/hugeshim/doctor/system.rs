//! What the host and the environment allow.

use std::path::Path;

use hugeshim::settings::Text;
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};
use procfs::process::Process;
use serde::Serialize;

use super::pools::Pools;
use super::probe::{self, Cost, Support};
use super::region::Backing;
use crate::cause::Cause;
use crate::environment::Environment;
use crate::host::limits::Limit;
use crate::host::variables::Variables;
use crate::host::{Host, proc};
use crate::{attach, text};

#[derive(Serialize)]
pub struct System {
    pub host: Host,
    pub collapse: Collapse,
    /// Why `attach` cannot work for this user.
    pub attach_obstacle: Option<Cause>,
    cost: Option<Cost>,
    pools: Pools,
    memory: Option<Limit>,
    /// The lower of `ulimit -v` and `ulimit -d`.
    address_limit_bytes: Option<u64>,
    seccomp: bool,
    settings: Vec<String>,
}

#[derive(Serialize)]
pub struct Collapse {
    anonymous: Support,
    shmem: Support,
    pub file: Support,
}

impl System {
    pub fn examine(variables: &Variables) -> Self {
        let (host, myself) = (Host::detect(), Process::myself().ok());
        let (huge, available) = (host.thp.huge_page_bytes as usize, host.thp.unavailable().is_none());
        let memory = myself.as_ref().and_then(Limit::tightest);
        // MADV_COLLAPSE would succeed even where the administrator has said never.
        let try_it = |probe: &dyn Fn() -> Support| if available { probe() } else { Support::Untested };
        let cost = available.then(|| probe::cost(huge, memory.as_ref().map_or(0, |limit| limit.free_bytes))).flatten();
        let collapse = Collapse {
            anonymous: try_it(&|| probe::collapse(huge, Backing::Private)),
            shmem: try_it(&|| probe::collapse(huge, Backing::Shared)),
            file: try_it(&|| probe::collapse_file(Path::new("/proc/self/exe"), huge)),
        };
        let limits = [Resource::RLIMIT_AS, Resource::RLIMIT_DATA].map(getrlimit);
        Self {
            host,
            collapse,
            attach_obstacle: attach::obstacle(),
            cost,
            pools: Pools::examine(variables),
            memory,
            address_limit_bytes: limits
                .into_iter()
                .flatten()
                .map(|(soft, _)| soft)
                .filter(|&n| n != RLIM_INFINITY)
                .min(),
            seccomp: myself.and_then(|myself| proc::status_number(&myself, "Seccomp")).is_some_and(|mode| mode != 0),
            settings: variables.ours(),
        }
    }

    /// What stops the shim from doing anything.
    pub fn blockers(&self, variables: &Variables) -> Vec<Cause> {
        let mappings = Process::myself().ok().and_then(|myself| proc::smaps(&myself).ok());
        let could_have_loaded = mappings.filter(|_| !cfg!(target_feature = "crt-static"));
        let preload = could_have_loaded
            .filter(|mappings| !proc::has_shim(mappings))
            .and_then(|_| variables.failed_preload(Path::new("/")));
        let no_library = Environment::inherit()
            .library()
            .err()
            .map(|error| Cause::named("no-library").with(error.to_string().lines().next().unwrap_or_default()));
        let no_pages = self.host.thp.unavailable().filter(|_| !self.pools.serve());
        [no_pages, variables.turned_off(), preload, no_library].into_iter().flatten().collect()
    }

    /// What may make it do less.
    pub fn limitations(&self, variables: &Variables) -> Vec<Cause> {
        let Collapse { anonymous, shmem, file } = self.collapse;
        let shmem_by_advice = self.host.thp.shmem.as_deref().is_some_and(|mode| !matches!(mode, "never" | "deny"));
        let copies_text = variables.settings().0.text == Text::Copy && anonymous != Support::Unsupported;
        let checks = [
            (anonymous == Support::Unsupported, "no-collapse"),
            (shmem == Support::Unsupported && !shmem_by_advice, "no-shmem-collapse"),
            (file == Support::Unsupported && !copies_text, "no-file-collapse"),
            (self.cost.is_some_and(|cost| cost.granted < 0.5), "no-huge-pages"),
            (
                self.cost.is_some_and(|cost| cost.granted >= 0.5 && cost.huge_seconds > cost.small_seconds),
                "slow-huge-pages",
            ),
            (self.address_limit_bytes.is_some(), "address-limit"),
            (self.seccomp, "inherited-seccomp"),
        ];
        let mut causes = variables.settings().1;
        causes.extend(variables.malloc_tuning());
        causes.extend(self.host.thp.unavailable().filter(|_| self.pools.serve()));
        causes.extend(self.pools.shortage());
        causes.extend(self.memory.as_ref().and_then(Limit::shortage));
        causes.extend(checks.into_iter().filter(|&(applies, _)| applies).map(|(_, name)| Cause::named(name)));
        causes
    }

    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let (Host { kernel, arch, cpu, cpus, thp, .. }, Collapse { anonymous, shmem, file }) =
            (&self.host, &self.collapse);
        let [mode, defrag, shared] =
            [&thp.mode, &thp.defrag, &thp.shmem].map(|mode| mode.as_deref().unwrap_or("unknown"));
        let cost = |cost: Cost| {
            let (pages, huge, small) =
                (thp.huge_page_bytes / self.host.page_bytes, cost.huge_seconds, cost.small_seconds);
            format!("{:.2} ms to fault in a huge page, {:.2} ms for {pages} small ones", huge * 1e3, small * 1e3)
        };
        let mut facts = vec![
            ("kernel", format!("{kernel} on {arch}, {cpus} x {cpu}")),
            (
                "huge pages",
                format!("{}, mode {mode} (defrag {defrag}, shmem {shared})", text::size(thp.huge_page_bytes)),
            ),
            ("collapse", format!("anonymous: {anonymous}, shared memory: {shmem}, files: {file}")),
            ("attach", self.attach_obstacle.as_ref().map_or("works".into(), |it| format!("no. {}", it.meaning))),
            ("cost now", self.cost.map_or("not measured".into(), cost)),
            ("memory", self.memory.as_ref().map_or("unknown".into(), Limit::describe)),
        ];
        let folios: Vec<_> = thp.multi_size.iter().map(ToString::to_string).collect();
        facts.extend((!folios.is_empty()).then(|| ("multi-size", folios.join(", "))));
        facts.extend(self.pools.facts());
        facts.extend(
            self.address_limit_bytes.map(|bytes| ("ulimit", format!("{} of address space", text::size(bytes)))),
        );
        facts.extend((!self.settings.is_empty()).then(|| ("settings", self.settings.join(" "))));
        facts
    }
}
