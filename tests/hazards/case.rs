//! A case is one command. It runs once as stock, which is the oracle, and then in every variant of the shim.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::common::{self, SKIPPED, shapes};
use crate::outcome::{Outcome, text};

/// Declares a test for each program in `c-tests/preload`, run once with no arguments or once with each one listed.
/// Methods of `Case` may follow its name.
macro_rules! programs {
    ($($name:ident $(.$method:ident())* $([$($argument:literal),+])?),+ $(,)?) => {$(
        #[test]
        fn $name() {
            let case = crate::case::Case::program(stringify!($name))$(.$method())*;
            let arguments: &[&str] = &[$($($argument),+)?];
            if arguments.is_empty() {
                case.matches_stock();
            }
            arguments.iter().for_each(|argument| case.clone().arg(argument).matches_stock());
        }
    )+};
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Variant {
    pub policy: &'static str,
    /// Reporting gives the shim more to do, on the way and at exit.
    report: bool,
    /// Whether MADV_COLLAPSE works, as it does from Linux 6.1.
    collapse: bool,
}

impl Variant {
    pub const fn reporting(self) -> Self {
        Self { report: true, ..self }
    }
}

pub const AUTO: Variant = Variant { policy: "auto", report: false, collapse: true };
pub const ALWAYS: Variant = Variant { policy: "always", report: true, collapse: true };
const VARIANTS: [Variant; 4] = [
    AUTO,
    ALWAYS,
    Variant { report: true, collapse: false, ..AUTO },
    Variant { report: false, collapse: false, ..ALWAYS },
];

/// An emulated guest is slow, and is there to test its own kernel, so it leaves out the pretended older one.
fn variants() -> impl Iterator<Item = Variant> {
    let own_kernel_only = std::env::var_os("HAZARDS_OWN_KERNEL_ONLY").is_some();
    VARIANTS.into_iter().filter(move |variant| variant.collapse || !own_kernel_only)
}

pub const POOL_OBJECT: &str = env!("LIBHUGESHIM_POOL_SO");

/// `scripts/kernel-test` has every case run with a pool.
pub fn pool() -> Option<OsString> {
    std::env::var_os("HAZARDS_POOL")
}

/// Says so if a test of the pool had none of its pages to work with.
pub fn note_missing_pool() {
    let has = |count| std::fs::read_to_string(format!("/proc/sys/vm/{count}")).is_ok_and(|pages| pages.trim() != "0");
    if pool().is_none() && !has("nr_hugepages") && !has("nr_overcommit_hugepages") {
        common::skip("this host has no hugetlb pool, so only the fallback was checked");
    }
}

/// How a case shows that the shim took part, on a host that has huge pages.
#[derive(Clone, Copy, Default, PartialEq)]
enum Evidence {
    #[default]
    Report,
    /// `wake` in hazard.h checks.
    Program,
    None,
}

#[derive(Clone, Default)]
pub struct Case {
    evidence: Evidence,
    warms_pages: bool,
    is_pooled: bool,
    words: Vec<OsString>,
    variables: Vec<(&'static str, OsString)>,
    /// Other preloads, which stock has too, and the shim's place among them.
    preloads: Vec<PathBuf>,
    place: usize,
}

/// Builds `c-tests/preload/libraries/NAME.c` as a shared library.
pub fn library(name: &str, flags: &[&str]) -> PathBuf {
    common::compile_with("cc", &format!("preload/libraries/{name}"), &[&["-shared", "-fPIC"], flags].concat())
}

/// Builds a program that sets something up and then runs its arguments. Being static, it does not load the shim.
pub fn wrapper(name: &str) -> PathBuf {
    common::compile_with("cc", name, &["-static"])
}

impl Case {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self::default().arg(program)
    }

    /// The program `c-tests/preload/NAME.c`.
    pub fn program(name: &str) -> Self {
        Self::new(common::compile(&format!("preload/{name}")))
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.words.push(argument.as_ref().into());
        self
    }

    pub fn env(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name, value.as_ref().into()));
        self
    }

    /// For a program that ends where it cannot write a report.
    pub fn without_report(self) -> Self {
        Self { evidence: Evidence::Program, ..self }
    }

    /// For a program that is too small for huge pages, or in which the shim must stand down.
    pub fn without_huge_pages(self) -> Self {
        Self { evidence: Evidence::None, ..self }
    }

    /// For a hazard that the default policy meets only when it finds huge pages cheap.
    pub fn warm(self) -> Self {
        Self { warms_pages: true, ..self }
    }

    /// For a hazard of hugetlb pools. The program checks for their pages itself.
    pub fn pooled(self) -> Self {
        Self { is_pooled: true, ..self }.env("HUGESHIM_POOL", "2M").without_huge_pages()
    }

    /// Makes this case the last arguments of `outer`.
    pub fn inside(mut self, outer: &Self) -> Self {
        self.words.splice(..0, outer.words.iter().cloned());
        self
    }

    /// This case with another preload: first after the shim, then before it.
    pub fn beside(&self, preload: &Path) -> [Self; 2] {
        [0, 1].map(|place| Self { preloads: vec![preload.into()], place, ..self.clone() })
    }

    pub fn stock(&self) -> Outcome {
        Outcome::of(&mut self.command(None, &self.preloads))
    }

    /// Stock's outcome, which must be a success. `None` if the program says that this host cannot run it.
    pub fn oracle(&self) -> Option<Outcome> {
        let stock = self.stock();
        if stock.status.code() == Some(SKIPPED) {
            common::skip(&stock.stdout);
            return None;
        }
        assert!(stock.status.success(), "{:?} fails without the shim: {}\n{}", self.words, stock.status, stock.stderr);
        Some(stock)
    }

    pub fn matches_stock(&self) {
        if let Some(stock) = self.oracle() {
            for variant in variants() {
                self.matches(&stock, variant);
            }
            if self.is_pooled {
                note_missing_pool();
            }
        }
    }

    /// Asserts that one variant does what `stock` did. Returns the lines of its report.
    pub fn matches(&self, stock: &Outcome, variant: Variant) -> Vec<Value> {
        let report = common::report_file();
        let mut command = self.shimmed(variant);
        if variant.report {
            command.env("HUGESHIM_REPORT", report.path());
        }
        let has_huge_pages = variant == ALWAYS && common::host_has_thp();
        let fits = common::huge_pages_fit(variant.policy);
        if has_huge_pages && fits && self.evidence == Evidence::Program {
            command.env("EXPECT_HUGE_PAGES", "1");
        }
        if self.warms_pages && variant.policy == "auto" && fits {
            shapes::warm_pages(256);
        }
        Outcome::of(&mut command).assert_same(stock, &command);
        let lines = text(report.path());
        let records: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
        if variant.report && common::host_has_thp() && self.evidence == Evidence::Report {
            let fields = match (fits, has_huge_pages) {
                (true, true) => &["huge_bytes"][..],
                // The default policy batches where huge pages are cold.
                (true, false) => &["huge_bytes", "prefault_bytes"],
                // Beside large base pages a batch saves little.
                (false, _) => &["prefault_bytes", "shim_seconds"],
            };
            let took_part = |record: &Value| fields.iter().any(|&field| record[field].as_f64() > Some(0.0));
            assert!(records.iter().any(took_part), "{command:?} had no {fields:?}:\n{lines}");
        }
        records
    }

    pub fn shimmed(&self, variant: Variant) -> Command {
        let mut preloads = self.preloads.clone();
        preloads.insert(self.place, common::tested_library());
        if self.is_pooled || pool().is_some() {
            preloads.insert(self.place, POOL_OBJECT.into());
        }
        let mut command = self.command((!variant.collapse).then(|| wrapper("shapes/without_collapse")), &preloads);
        command.env("HUGESHIM", variant.policy).envs(pool().map(|size| ("HUGESHIM_POOL", size)));
        command
    }

    fn command(&self, wrapper: Option<PathBuf>, preloads: &[PathBuf]) -> Command {
        let mut words = wrapper.map(OsString::from).into_iter().chain(self.words.iter().cloned());
        let mut command = common::stock(words.next().unwrap());
        // Cargo's library path would show in the loader's searches.
        command.args(words).env_remove("LD_LIBRARY_PATH").envs(self.variables.iter().cloned());
        if !preloads.is_empty() {
            command.env("LD_PRELOAD", std::env::join_paths(preloads).unwrap());
        }
        command
    }
}
