//! Turns the command line into a plan: the arms, what is compared with what, and which arms run side by side.

use anyhow::{Context, Result, ensure};
use hugeshim::settings::TABLE;
use serde::Serialize;

use super::arm::{Arm, Role};
use super::peer;
use super::places::Places;
use super::process::Cores;
use super::syntax::{Args, ArmSpec};
use crate::report::{Report, Summary};

/// Beyond this a table cannot be read, and arms that run together starve each other.
const MOST_ARMS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    Wall,
    Duet,
    Together,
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
    places: Places,
}

impl Method {
    pub fn cores(self) -> Cores {
        if self == Self::Wall { Cores::All } else { Cores::Last }
    }

    /// A block's arms, in the sets that run at once.
    pub fn groups(self, block: &[usize]) -> std::slice::Chunks<'_, usize> {
        block.chunks(if self == Self::Wall { 1 } else { block.len().max(1) })
    }
}

impl Plan {
    pub fn new(args: &Args) -> Result<Self> {
        let places = Places::new(args.work.load.is_some())?;
        let mut plan = Self { method: args.work.method(), arms: Vec::new(), pairings: Vec::new(), places };
        plan.add_arms(args)?;
        plan.pair_arms(args)?;
        Ok(plan)
    }

    fn add_arms(&mut self, args: &Args) -> Result<()> {
        let default = [ArmSpec::default()];
        match &args.a {
            Some(spec) => self.add(args, Role::Shim, spec.name("hugeshim"), spec)?,
            None => self.add(args, Role::Stock, "stock".into(), &default[0])?,
        }
        let shims = if args.b.is_empty() { &default } else { args.b.as_slice() };
        shims.iter().try_for_each(|spec| self.add(args, Role::Shim, spec.name("hugeshim"), spec))?;
        for toggle in TABLE.iter().filter(|spec| args.ablate && spec.is_toggle()) {
            let mut spec = shims[0].clone();
            spec.options.take(toggle.variable);
            spec.settings.push((toggle.variable.into(), "off".into()));
            self.add(args, Role::Ablation, format!("{}=off", toggle.variable), &spec)?;
        }
        for wanted in args.peer.iter().filter(|wanted| !wanted.trim().is_empty()) {
            let spec = peer::spec(wanted)?;
            self.add(args, Role::Peer, spec.name(wanted), &spec)?;
        }
        args.plain.iter().try_for_each(|spec| self.add(args, Role::Plain, spec.name("plain"), spec))
    }

    fn add(&mut self, args: &Args, role: Role, wanted_name: String, spec: &ArmSpec) -> Result<()> {
        ensure!(self.arms.len() < MOST_ARMS, "an experiment can have at most {MOST_ARMS} arms");
        let mut names = [wanted_name.clone()].into_iter().chain((2..).map(|copy| format!("{wanted_name} ({copy})")));
        let name = names.find(|name| self.find(name).is_none()).expect("the names do not end");
        self.arms.push(Arm::new(role, name, spec, &args.options, self.places.add()?)?);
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

    /// Leaves out an arm, unless nothing would be left to compare. It returns whether it did.
    pub fn leave_out(&mut self, gone: usize) -> bool {
        let moved = |index| (index != gone).then(|| index - usize::from(index > gone));
        let kept = |it: &Pairing| Some(Pairing { baseline: moved(it.baseline)?, arm: moved(it.arm)? });
        let pairings: Vec<_> = self.pairings.iter().filter_map(kept).collect();
        if pairings.is_empty() {
            return false;
        }
        self.pairings = pairings;
        self.arms.remove(gone);
        true
    }

    /// Of the first run of each arm with the shim, but for the ablations.
    pub fn summaries(&self) -> Result<Vec<(&Arm, Summary)>> {
        let summary = |arm: &Arm| Report::if_written(&arm.own_file("report"), |_| ()).map(|report| report.summary);
        self.arms.iter().filter(|arm| arm.role == Role::Shim).map(|arm| Ok((arm, summary(arm)?))).collect()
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
