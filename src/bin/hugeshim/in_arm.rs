//! What an arm of `ab` or `tune` tells a launcher inside its command, as in `make CC='hugeshim gcc'`.
//!
//! Left alone, that launcher would load the shim into the stock arm, and its flags would make the other arms alike.

use std::env;

/// It is outside the `HUGESHIM` name space, so the library passes over it.
pub const VARIABLE: &str = "_HUGESHIM_ARM";
/// Its value in an arm without the shim. In any other arm it is a comma-separated list of what the arm sets.
pub const NO_SHIM: &str = "no-shim";
/// In that list beside the variables' names: the arm has chosen an allocator, and that is the carried mimalloc.
pub const ALLOCATOR: &str = "allocator";
pub const MIMALLOC: &str = "mimalloc";

/// Whether this launcher must change nothing.
pub fn is_without_shim() -> bool {
    sets(NO_SHIM)
}

/// Whether the arm has decided `name`, so that this launcher's flag for it gives way.
pub fn sets(name: &str) -> bool {
    env::var(VARIABLE).is_ok_and(|list| list.split(',').any(|listed| listed == name))
}
