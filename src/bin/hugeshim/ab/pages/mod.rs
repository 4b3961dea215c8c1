//! Sets the state of the machine's free memory, with no privilege and no system-wide setting.
//!
//! A VM with free page reporting gives every free block of huge-page size back to its host, about every two seconds.
//! Such a block is *cold*: the next fault waits for the host. Memory that is in use, and smaller free blocks, stay warm.

mod holders;
pub mod idle;

use anyhow::{Context, Result};
use procfs::process::Process;

use super::results::Sample;
use super::syntax::Pages;
use crate::host::Host;
use crate::host::limits::Limit;
use holders::{CUSHION, ColdPages, SmallPages, WarmPages};

/// A run can need more than the checking run was seen to use.
const MARGIN: f64 = 1.2;

/// The most memory that the arms use at once.
#[derive(Clone, Copy, Default)]
pub struct Need {
    all: usize,
    small: usize,
}

impl Need {
    /// Takes a sample of each arm, in the sets that run at once.
    pub fn of<'a>(groups: impl Iterator<Item = impl Iterator<Item = &'a Sample>>) -> Self {
        groups.fold(Self::default(), |most, group| {
            let (mut all, mut small) = (0.0, 0.0);
            for sample in group {
                let bytes = MARGIN * sample.peak_bytes.unwrap_or(0) as f64;
                all += bytes;
                small += bytes * (1.0 - sample.coverage.unwrap_or(0.0));
            }
            Self { all: most.all.max(all as usize), small: most.small.max(small as usize) }
        })
    }
}

/// Keeps the free memory in the state that was asked for. The default leaves it as it is.
#[derive(Default)]
pub struct Supply {
    _small: Option<SmallPages>,
    huge: HugePages,
}

#[derive(Default)]
enum HugePages {
    #[default]
    AsIs,
    Idle,
    Warm(WarmPages),
    Cold {
        most_bytes: usize,
        huge_page: usize,
        held: Option<ColdPages>,
    },
}

impl Supply {
    pub fn new(state: Pages, need: Need, host: &Host) -> Result<Self> {
        // Holding more could push the arms, or the machine's other work, out of memory.
        let most_bytes = available_bytes()? / 3;
        let huge_page = host.thp.huge_page_bytes as usize;
        let (small, huge) = match state {
            Pages::AsIs => return Ok(Self::default()),
            Pages::Idle => return Ok(Self { _small: None, huge: HugePages::Idle }),
            Pages::Warm => (need.small, HugePages::Warm(WarmPages::new(need.all.min(most_bytes), huge_page)?)),
            // On cold pages the shim backs off, so any arm may need small ones.
            Pages::Cold => (need.all, HugePages::Cold { most_bytes, huge_page, held: None }),
        };
        Ok(Self { _small: Some(SmallPages::warm((small + CUSHION).min(most_bytes))?), huge })
    }

    pub fn before_run(&mut self) -> Result<()> {
        match &mut self.huge {
            HugePages::AsIs => {}
            HugePages::Idle => idle::wait()?,
            HugePages::Warm(reserve) => reserve.refill().and_then(|()| reserve.top_up())?,
            HugePages::Cold { most_bytes, huge_page, held } => *held = Some(ColdPages::new(*most_bytes, *huge_page)?),
        }
        Ok(())
    }

    pub fn tend(&mut self) -> Result<()> {
        if let HugePages::Warm(reserve) = &mut self.huge { reserve.top_up() } else { Ok(()) }
    }

    pub fn after_run(&mut self) -> Result<()> {
        match &mut self.huge {
            HugePages::AsIs | HugePages::Idle => {}
            HugePages::Warm(reserve) => reserve.refill()?,
            HugePages::Cold { held, .. } => *held = None,
        }
        Ok(())
    }
}

fn available_bytes() -> Result<usize> {
    Ok(Limit::tightest(&Process::myself()?).context("cannot tell how much memory is free")?.free_bytes as usize)
}
