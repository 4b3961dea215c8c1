//! Turns the command line into a plan: the arms, what is compared with what, and which arms run side by side.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use hugeshim::settings::{self, TABLE};
use serde::Serialize;

use super::peer;
use super::syntax::{Args, ArmSpec, expand, mentions_scratch};
use crate::{environment, library};

/// Beyond this a table cannot be read, and arms that run together starve each other.
const MOST_ARMS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Stock,
    Shim,
    Ablation,
    Peer,
    Plain,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    Wall,
    Duet,
    Together,
}

#[derive(Debug, Serialize)]
pub struct Arm {
    pub name: String,
    pub role: Role,
    pub settings: BTreeMap<String, String>,
    /// The settings with `{tmp}` expanded, and with the shim in front of any other preload.
    #[serde(skip)]
    environment: BTreeMap<OsString, OsString>,
    #[serde(skip)]
    pub scratch: PathBuf,
}

/// Two indexes into the plan's arms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pairing {
    pub baseline: usize,
    pub arm: usize,
}

pub struct Plan {
    pub method: Method,
    pub arms: Vec<Arm>,
    pub pairings: Vec<Pairing>,
    folder: PathBuf,
}

impl Method {
    /// A block's arms, in the sets that run at once.
    pub fn groups(self, block: &[usize]) -> std::slice::Chunks<'_, usize> {
        block.chunks(if self == Self::Wall { 1 } else { block.len().max(1) })
    }

    pub fn check_paths(self, same: &[PathBuf]) -> Result<()> {
        if let Some(shared) = same.iter().find(|path| self != Self::Wall && !mentions_scratch(path)) {
            bail!("arms that run at once would both write {shared:?}; put it, and the command's output, under {{tmp}}");
        }
        Ok(())
    }
}

impl Arm {
    /// Its files go in `folder`, under its `number`.
    pub fn new(role: Role, name: String, spec: &ArmSpec, folder: &Path, number: usize) -> Result<Self> {
        // Paths of one length give every arm the same stack layout.
        let scratch = folder.join(format!("{number:02}"));
        std::fs::create_dir(&scratch).context("cannot make a scratch folder")?;
        let settings: BTreeMap<_, _> = spec.settings.iter().cloned().collect();
        let environment = settings.iter().map(|(name, value)| (name.into(), expand(value, &scratch))).collect();
        let mut arm = Self { name, role, settings, environment, scratch };
        if arm.has_shim() {
            let mut command = arm.command(&["true".into()]);
            environment::shim(&mut command, &arm.ledger()).with_context(|| format!("in the arm '{}'", arm.name))?;
            arm.environment =
                command.get_envs().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect();
        } else if let Some(ours) = arm.settings.keys().find(|name| settings::is_ours(name.as_bytes())) {
            bail!("a --plain arm has no shim, so {ours} would do nothing; use --b");
        }
        Ok(arm)
    }

    pub fn has_shim(&self) -> bool {
        matches!(self.role, Role::Shim | Role::Ablation)
    }

    pub fn preloads(&self) -> Vec<&Path> {
        self.environment.get(OsStr::new("LD_PRELOAD")).iter().flat_map(|list| library::preload_entries(list)).collect()
    }

    pub fn command(&self, words: &[OsString]) -> Command {
        let mut command = Command::new(expand(&words[0], &self.scratch));
        command.args(words[1..].iter().map(|word| expand(word, &self.scratch)));
        // Reporting makes the shim read smaps, which no other arm would pay for.
        command.env_remove(environment::REPORT).envs(&self.environment);
        command
    }

    /// Each run starts with an empty one, so that none learns from another.
    pub fn ledger(&self) -> PathBuf {
        self.own_file("ledger")
    }

    /// A file beside the scratch folder, where the command cannot disturb it.
    pub fn own_file(&self, extension: &str) -> PathBuf {
        self.scratch.with_extension(extension)
    }
}

impl Plan {
    pub fn new(args: &Args, folder: &Path) -> Result<Self> {
        let method = match args {
            Args { together: true, .. } => Method::Together,
            Args { duet: true, .. } => Method::Duet,
            _ => Method::Wall,
        };
        method.check_paths(&args.same)?;
        let mut plan = Self { method, arms: Vec::new(), pairings: Vec::new(), folder: folder.into() };
        plan.add_arms(args)?;
        plan.pair_arms(args)?;
        Ok(plan)
    }

    fn add_arms(&mut self, args: &Args) -> Result<()> {
        let default = [ArmSpec::default()];
        match &args.a {
            Some(spec) => self.add(Role::Shim, spec.name("hugeshim"), spec)?,
            None => self.add(Role::Stock, "stock".into(), &default[0])?,
        }
        let shims = if args.b.is_empty() { &default } else { args.b.as_slice() };
        shims.iter().try_for_each(|spec| self.add(Role::Shim, spec.name("hugeshim"), spec))?;
        for toggle in TABLE.iter().filter(|spec| args.ablate && spec.is_toggle()) {
            let mut spec = shims[0].clone();
            spec.settings.push((toggle.variable.into(), "off".into()));
            self.add(Role::Ablation, format!("{}=off", toggle.variable), &spec)?;
        }
        for wanted in args.peer.iter().filter(|wanted| !wanted.trim().is_empty()) {
            let spec = peer::spec(wanted)?;
            self.add(Role::Peer, spec.name(wanted), &spec)?;
        }
        args.plain.iter().try_for_each(|spec| self.add(Role::Plain, spec.name("plain"), spec))
    }

    fn add(&mut self, role: Role, wanted_name: String, spec: &ArmSpec) -> Result<()> {
        ensure!(self.arms.len() < MOST_ARMS, "an experiment can have at most {MOST_ARMS} arms");
        let mut name = wanted_name.clone();
        for copy in 2.. {
            if self.find(&name).is_none() {
                break;
            }
            name = format!("{wanted_name} ({copy})");
        }
        self.arms.push(Arm::new(role, name, spec, &self.folder, self.arms.len())?);
        Ok(())
    }

    fn find(&self, name: &str) -> Option<usize> {
        self.arms.iter().position(|arm| arm.name == name)
    }

    fn pair_arms(&mut self, args: &Args) -> Result<()> {
        let named = |name: &String| {
            let loosely = || self.arms.iter().position(|arm| arm.name.eq_ignore_ascii_case(name.trim()));
            self.find(name).or_else(loosely).with_context(|| {
                let names: Vec<_> = self.arms.iter().map(|arm| &arm.name).collect();
                format!("--baseline {name:?} is not an arm; the arms are {names:?}")
            })
        };
        let baselines: Vec<_> = args.baseline.iter().map(named).collect::<Result<_>>()?;
        // The ablations are made from the first --b arm.
        const ABLATED: usize = 1;
        for baseline in if baselines.is_empty() { vec![0] } else { baselines } {
            for (arm, Arm { role, .. }) in self.arms.iter().enumerate() {
                let pairing = Pairing { baseline: if *role == Role::Ablation { ABLATED } else { baseline }, arm };
                if pairing.baseline != arm && !self.pairings.contains(&pairing) {
                    self.pairings.push(pairing);
                }
            }
        }
        Ok(())
    }

    /// The sets of arms whose runs are paired with each other. One round runs each set once.
    pub fn blocks(&self) -> Vec<Vec<usize>> {
        if self.method != Method::Duet {
            return vec![(0..self.arms.len()).collect()];
        }
        let sorted = |&Pairing { baseline, arm }| vec![baseline.min(arm), baseline.max(arm)];
        let pairs: std::collections::BTreeSet<_> = self.pairings.iter().map(sorted).collect();
        pairs.into_iter().collect()
    }
}
