//! The policy's parameters and constants. `auto` and `always` differ only in the values of [`Params`].

use crate::units::{KIB, LEAST_HUGE, MIB, MICROSECOND, MILLISECOND, Nanos, SECOND, Sizes, Span, align_down};

#[derive(Clone, Copy, Debug)]
pub struct Params {
    pub sizes: Sizes,
    /// The most that is made ahead, or looked at in one go. A larger huge page waits until its block is dense.
    pub stride: usize,
    /// Whether the host and the program allow huge pages.
    pub huge: bool,
    /// Whether a block that has been touched can still go huge.
    pub collapse: bool,
    /// Whether faults may be batched.
    pub batch: bool,
    /// A smaller process gets no huge pages.
    pub floor: usize,
    /// Memory made ahead and not seen in use, in a process too small for `ALLOWANCE_SHARE` to give more.
    pub least_allowance: usize,
    pub heeds_limits: bool,
    /// The time account's opening balance, and its greatest overdraft.
    pub grant: Nanos,
    /// Added to the estimate of what a huge page is worth.
    pub bias: Nanos,
    /// The part of a new mapping that is made ahead, whatever the lead of its kind.
    pub least_lead: usize,
    /// A hook starts nothing new once it has worked this long.
    pub longest_stall: Nanos,
    /// Whether memory made ahead is sampled while the program holds it, and not only as it is given back.
    pub samples: bool,
    /// A larger mapping is advised, and left to the kernel's page faults.
    pub advise_above: usize,
}

impl Params {
    pub fn auto(sizes: Sizes, floor: usize) -> Self {
        Self {
            sizes,
            // The next size of huge page, 32 MiB, is more than the allowance and takes longer than a stall may.
            stride: LEAST_HUGE,
            huge: true,
            collapse: true,
            batch: true,
            floor,
            // With `HOLE_ALLOWANCE` and the error of sampling, it stays under the promised 32 MiB.
            least_allowance: 22 * MIB,
            heeds_limits: true,
            // Enough to read the host and to try one cold huge page.
            grant: 8 * MILLISECOND,
            bias: 0,
            least_lead: 2 * MIB,
            longest_stall: 2 * MILLISECOND,
            samples: true,
            advise_above: usize::MAX,
        }
    }

    pub fn always(sizes: Sizes) -> Self {
        const ANY_SIZE: usize = usize::MAX / 64;
        const ANY_TIME: Nanos = Nanos::MAX / 64;
        const ADVISE_ABOVE: usize = 32 * MIB;
        Self {
            // Not even here does every small process get a page of 512 MiB.
            stride: if sizes.huge <= ADVISE_ABOVE { sizes.huge } else { LEAST_HUGE },
            least_allowance: ANY_SIZE,
            heeds_limits: false,
            grant: ANY_TIME,
            bias: 100 * SECOND,
            least_lead: ANY_SIZE,
            longest_stall: ANY_TIME,
            samples: false,
            advise_above: ADVISE_ABOVE,
            ..Self::auto(sizes, 0)
        }
    }

    pub fn stride_of(&self, address: usize) -> Span {
        Span::at(align_down(address, self.stride), self.stride)
    }

    pub fn makes_huge_ahead(&self) -> bool {
        self.stride == self.sizes.huge
    }
}

/// Shares are parts of this.
pub const WHOLE: usize = 1024;
/// Prices are for this many bytes.
pub const PRICED: usize = 2 * MIB;

// Memory. The promise is 32 MiB or 8%.

/// The allowance of a large process: 6%.
pub const ALLOWANCE_SHARE: usize = 61;
/// What the processes under one limit may hold unused between them: 4%, so that a job with 10% to spare fits.
pub const LIMIT_SHARE: usize = 41;
/// Holes in huge pages wait unsplit up to this, since the rest of a page is often released next, which is far cheaper.
pub const HOLE_ALLOWANCE: usize = 6 * MIB;
/// The size of the process is read again after this much growth.
pub const SURVEY_STEP: usize = 16 * MIB;
/// So are limits that are far off, after this much. Reading them takes 0.1 ms.
pub const LIMITS_STEP: usize = 128 * MIB;

// Time. The promise is 2% of CPU time.

/// The time account's income: 1.5% of the process's CPU time.
pub const INCOME_SHARE: usize = 15;
/// A dear huge page leaves this much of the overdraft for batches, which pay it back.
pub const RESERVE: Nanos = 3 * MILLISECOND;
/// The account holds no more, so that old savings cannot hide a loss.
pub const MOST_SAVED: Nanos = 96 * MILLISECOND;
/// Warm huge pages show that processes follow one another. Each lets this many times its saving go on cold ones.
pub const WARMING_FACTOR: Nanos = 4;
/// It warms about 50 MiB, which a compiler fills.
pub const MOST_WARMING: Nanos = 80 * MILLISECOND;
/// Spent on dense blocks, once, and only while the program sleeps. It covers 200 MiB.
pub const IDLE_GRANT: Nanos = 64 * MILLISECOND;
/// A visit that reads no clock: two changes of the signal mask, and the table.
pub const VISIT_COST: Nanos = MICROSECOND;

/// The looks in one job. Each takes 3 to 30 µs.
pub const HOOK_LOOKS: usize = 6;
pub const WATCHER_LOOKS: usize = 96;
/// Looks at a region that does not change come at doubling intervals, up to two to this power of ticks.
pub const MOST_BACKOFF: u8 = 8;
/// Memory made ahead has stalled once this many looks in a row have found the same.
pub const STALLED: u8 = 3;

// Estimates.

/// A block is dense when this much of it is written. What a collapse adds is then close to the allowance's share.
pub const DENSE_SHARE: usize = WHOLE * 7 / 8;
/// Nothing is made ahead for a kind of memory that has lately been used less than this. It is the brake on `always`.
pub const LEAST_DENSITY: usize = WHOLE / 8;
/// The density of a kind is that of about this many recent bytes.
pub const DENSITY_MEMORY: usize = 4 * MIB;
/// What huge pages save in TLB misses, as a share of CPU time: about a tenth in compilers and interpreters.
pub const TLB_SHARE: usize = WHOLE / 10;
/// A process of this size gets half of that, since the TLB covers much of it.
pub const TLB_REACH: usize = 24 * MIB;
/// Zeroing `PRICED` bytes on a current server core. No huge page is cheaper, so it is the first one's hope.
pub const BEST_HUGE: Nanos = 200 * MICROSECOND;
/// The same when the pages are cold, as measured on a 2-core VM.
pub const COLD_HUGE: Nanos = 4 * MILLISECOND;
/// What unmapping `PRICED` bytes costs on small pages beyond a huge one, as measured on a 2-core VM.
pub const UNMAP_COST: Nanos = 150 * MICROSECOND;
/// What a collapse adds for `PRICED` bytes that it must copy, as measured on a 2-core VM.
pub const COPY_COST: Nanos = 400 * MICROSECOND;
/// What a collapse waits for the other CPUs when they are busy: half a scheduler slice, as measured on a 2-core VM.
pub const COLLAPSE_WAIT: Nanos = 1400 * MICROSECOND;
/// A process that has run for less does not look at its text.
pub const TEXT_DELAY: Nanos = 100 * MILLISECOND;
/// A backing that lost on price is tried again after this much growth, and after four times as much each time it loses.
pub const RETRY_STEP: usize = 8 * MIB;
/// A shorter range is worth neither a look nor a batch.
pub const LEAST_SPAN: usize = 64 * KIB;
/// Less memory than this, in blocks of its own, is not worth a thread.
pub const LEAST_WATCHED: usize = 8 * MIB;
/// A mapping of this size is served by itself. The blocks that it shares with neighbours are at most an eighth of it.
pub const LEAST_LARGE: usize = 16 * MIB;
