//! What the host and the user allow, and the tuned constants. Times were measured on a 2-core VM.

use crate::units::{KIB, MIB, MILLISECOND, Nanos, SECOND, Sizes};

#[derive(Clone, Copy, Debug, Default)]
pub struct Params {
    pub sizes: Sizes,
    /// The policy `always`: no floor, prices or limits.
    pub is_eager: bool,
    /// Whether the host and the program allow huge pages, collapses and batches.
    pub huge: bool,
    pub collapse: bool,
    pub batch: bool,
    /// The host's THP mode is `always`, so large mappings need nothing from us.
    pub is_unasked: bool,
    /// A split frees the pages that hold only zeroes, as it does from Linux 6.12.
    pub frees_zeroes: bool,
    /// The user has asked for copies of text, so that does not wait for evidence.
    pub copies_text: bool,
    /// A seccomp filter may forbid a thread, so only a large region is worth one.
    pub is_filtered: bool,
    pub floor: usize,
    /// The most memory that may be at risk.
    pub risk: usize,
}

/// Shares are parts of this.
pub const WHOLE: usize = 1024;
/// Small pages are dense when this share is present, and any pages are in use when this share holds data.
pub const DENSE_SHARE: usize = WHOLE * 15 / 16;
pub const USED_SHARE: usize = WHOLE * 7 / 8;
/// A region that fills evenly is collapsed at this share, which saves the rest of its faults.
pub const EVEN_SHARE: usize = WHOLE / 32;

/// The allowance. With the error of sampling it stays under the promised 32 MiB or 8%.
pub const LEAST_ALLOWANCE: usize = 22 * MIB;
pub const ALLOWANCE_SHARE: usize = WHOLE / 18;
/// Unused memory at which advice is withdrawn, in a process that has proved nothing.
pub const LEAST_TOLERANCE: usize = 40 * MIB;
/// Warm huge pages are faulted in at about this many bytes a millisecond.
pub const FASTEST_FILL: usize = 40 * MIB;

/// Milliseconds for which a page may stay unused above the allowance, less one for each split that is to come.
/// A split takes 0.5 ms. The rest of the promised second is for the watcher's naps, and for a busy machine.
pub const GRACE: u32 = 700;
/// Advice that has brought no huge page for this many milliseconds is withdrawn, so that the watcher can rest.
pub const IDLE_ADVICE: u32 = 1000;
/// The watcher's naps. A wake-up costs about 20 µs.
pub const SHORTEST_NAP: Nanos = MILLISECOND;
pub const BUSY_NAP: Nanos = 25 * MILLISECOND;
pub const IDLE_NAP: Nanos = 100 * MILLISECOND;

/// A shorter range is worth neither a look nor a batch.
pub const LEAST_SPAN: usize = 64 * KIB;
/// A mapping of this size is advised whatever huge pages cost, is judged by itself, and is worth a watcher.
pub const LARGE: usize = 16 * MIB;
/// A huge page that takes longer is cold. A warm one takes 0.2 ms, and its small faults 1.5 ms.
pub const COLD_PRICE: Nanos = MILLISECOND;
/// A process that is larger, or has run longer, is not brief: cold huge pages will pay.
pub const BRIEF_SIZE: usize = 64 * MIB;
pub const BRIEF_TIME: Nanos = SECOND;
/// A program may break up this many huge pages, and one more in each period of CPU time. A cold one costs 1% of that.
pub const FREE_BREAKS: usize = 2;
pub const BREAK_PERIOD: Nanos = 400 * MILLISECOND;
