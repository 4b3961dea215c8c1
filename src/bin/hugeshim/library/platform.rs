//! One `LD_PRELOAD` entry that suits every kind of program in a tree.
//!
//! glibc's loader replaces `$PLATFORM` by a name for the processor mode, so 64-bit programs can be led to the library
//! and 32-bit ones to an empty stub. musl's loader takes the token literally, finds no such file and says nothing.
//! `$LIB` would not do: it gives `lib` for 32-bit programs on Fedora and for 64-bit programs on Arch.

use goblin::elf::dynamic::{DT_HASH, DT_NULL, DT_STRSZ, DT_STRTAB, DT_SYMENT, DT_SYMTAB};
use goblin::elf::header::{ELFCLASS32, ELFDATA2LSB, ELFMAG, EM_386, EM_ARM, ET_DYN, EV_CURRENT};
use goblin::elf::program_header::{PF_R, PF_W, PT_DYNAMIC, PT_GNU_STACK, PT_LOAD};

/// The names that the kernel and glibc give this architecture's two modes.
pub struct Platforms {
    pub native: &'static [&'static str],
    pub narrow: &'static [&'static str],
    machine: u16,
    flags: u32,
}

const ARM_EABI_5: u32 = 5 << 24;

pub const PLATFORMS: Platforms = if cfg!(target_arch = "x86_64") {
    Platforms { native: &["x86_64", "haswell", "xeon_phi"], narrow: &["i686", "i586"], machine: EM_386, flags: 0 }
} else if cfg!(all(target_arch = "aarch64", target_endian = "little")) {
    Platforms { native: &["aarch64"], narrow: &["v8l", "v7l"], machine: EM_ARM, flags: ARM_EABI_5 }
} else {
    Platforms { native: &[], narrow: &[], machine: 0, flags: 0 }
};

/// The path component that the loader expands. It is empty where the names are not known.
pub const TOKEN: &str = if PLATFORMS.native.is_empty() { "" } else { "$PLATFORM" };

/// A 32-bit shared object with no code and no symbols. Writing it here spares the build a 32-bit toolchain.
pub fn stub() -> Vec<u8> {
    const HEADER: u16 = 52;
    const SEGMENT: u16 = 32;
    const SEGMENTS: u16 = 3;
    const SYMBOL: u32 = 16;
    const DYNAMIC_AT: u32 = (HEADER + SEGMENTS * SEGMENT) as u32;
    const HASH_AT: u32 = DYNAMIC_AT + 6 * 8;
    const SYMBOLS_AT: u32 = HASH_AT + 4 * 4;
    const STRINGS_AT: u32 = SYMBOLS_AT + SYMBOL;
    const SIZE: u32 = STRINGS_AT + 1;
    /// The largest base page of any kernel that runs 32-bit programs.
    const ALIGNMENT: u32 = 1 << 16;

    let halves = |values: &[u16]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
    let words = |values: &[u32]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
    let segment = |kind, at, size, alignment| words(&[kind, at, at, at, size, size, PF_R | PF_W, alignment]);
    let dynamic = |tag: u64, value| words(&[tag as u32, value]);
    let mut file = [
        ELFMAG.to_vec(),
        vec![ELFCLASS32, ELFDATA2LSB, EV_CURRENT, 0, 0, 0, 0, 0, 0, 0, 0, 0],
        halves(&[ET_DYN, PLATFORMS.machine]),
        words(&[EV_CURRENT.into(), 0, HEADER.into(), 0, PLATFORMS.flags]),
        halves(&[HEADER, SEGMENT, SEGMENTS, 0, 0, 0]),
        segment(PT_LOAD, 0, SIZE, ALIGNMENT),
        segment(PT_DYNAMIC, DYNAMIC_AT, HASH_AT - DYNAMIC_AT, 4),
        // Without this the loader would make the program's stack executable.
        segment(PT_GNU_STACK, 0, 0, 16),
        dynamic(DT_HASH, HASH_AT),
        dynamic(DT_SYMTAB, SYMBOLS_AT),
        dynamic(DT_SYMENT, SYMBOL),
        dynamic(DT_STRTAB, STRINGS_AT),
        dynamic(DT_STRSZ, 1),
        dynamic(DT_NULL, 0),
        // A hash table with one empty bucket and one chain. The null symbol and the empty string are all zeros.
        words(&[1, 1, 0, 0]),
    ]
    .concat();
    file.resize(SIZE as usize, 0);
    file
}
