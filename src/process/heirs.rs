//! Whether the programs that this one starts will load the shim, and an environment in which they do.
//!
//! A cleared environment is only noted for the report, unless `HUGESHIM_CLEARED_ENV` is `override`.
#![allow(unsafe_code)]

use core::cell::UnsafeCell;
use core::ffi::CStr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32};

use arrayvec::ArrayVec;

use super::state::state;
use super::{config, tasks};
use crate::settings;
use crate::sys::foreign::Reader;
use crate::sys::task;
use crate::sys::text::Buffer;
use crate::units::KIB;

const PRELOAD: &[u8] = b"LD_PRELOAD=";
/// What the launcher sets, beside our own variables.
const OTHERS: [&[u8]; 3] = [PRELOAD, b"GLIBC_TUNABLES=", b"ASAN_OPTIONS="];
/// A login shell has under a hundred variables.
const MOST_VARIABLES: usize = 512;

/// The variables that brought the shim here, each with its terminator. A program may overwrite the originals.
struct Kept(UnsafeCell<Buffer<{ 32 * KIB }>>);

// SAFETY: `keep` writes it while the state is `Busy`, and it is read only after a later state was seen.
unsafe impl Sync for Kept {}

static KEPT: Kept = Kept(UnsafeCell::new(Buffer::new()));
static HAS_CLEARED: AtomicBool = AtomicBool::new(false);

/// Call it only while the settings are read.
#[inline(never)]
pub(super) fn keep() {
    // SAFETY: see `Kept`. `environ` is a list of strings, and the program has no other thread yet.
    let (kept, variables) = unsafe { (&mut *KEPT.0.get(), variables(environ()).unwrap_or_default()) };
    if loads_shim(variables) != Some(true) {
        return;
    }
    if config::get().settings.overrides_cleared_env {
        tasks::claim();
    }
    for variable in texts(variables).flatten() {
        if settings::is_ours(name(variable)) || OTHERS.iter().any(|other| variable.starts_with(other)) {
            kept.push(variable).push(b"\0");
        }
    }
    if kept.whole().is_none() {
        kept.clear();
    }
}

fn kept<'a>() -> impl Iterator<Item = &'a [u8]> {
    // SAFETY: see `Kept`.
    let all = unsafe { &*KEPT.0.get() }.bytes();
    all.split(|&byte| byte == 0).filter(|variable| !variable.is_empty())
}

/// Whether this process has started a program in an environment without the shim.
pub fn has_cleared() -> bool {
    HAS_CLEARED.load(Relaxed)
}

pub(super) fn after_fork_in_child() {
    // A store would dirty a page in every child.
    if has_cleared() {
        HAS_CLEARED.store(false, Relaxed);
    }
}

/// Whether the user has asked for anything that concerns this module.
#[inline]
pub fn is_wanted() -> bool {
    state().is_settled() && (config::get().reporting || config::get().settings.overrides_cleared_env)
}

/// Notes the environment that a program is about to be started in. Returns its variables if the shim is to be put back.
///
/// # Safety
/// The program leaves the list and its strings as they are for `'a`.
pub unsafe fn to_restore<'a>(list: usize) -> Option<&'a [usize]> {
    if !is_wanted() || kept().next().is_none() {
        return None;
    }
    // SAFETY: the caller vouches for it.
    let variables = unsafe { variables(list) }.filter(|variables| loads_shim(variables) == Some(false))?;
    let restores = config::get().settings.overrides_cleared_env;
    HAS_CLEARED.fetch_or(!restores, Relaxed);
    restores.then_some(variables)
}

/// Runs `call` with the address of an environment that has the shim in it, and with room for a list of arguments.
///
/// The caller's stack may be small, and a `vfork` child that execs can free nothing. So the room is static, and the kernel
/// frees it in that case.
pub fn with_restored<T>(variables: &[usize], call: impl FnOnce(usize, &mut Words) -> Option<T>) -> Option<T> {
    struct Slot(AtomicU32, UnsafeCell<Restored>);
    // SAFETY: only the task that has set the word uses the rest.
    unsafe impl Sync for Slot {}
    static SLOTS: [Slot; 4] = [const { Slot(AtomicU32::new(0), UnsafeCell::new(Restored::new())) }; _];
    let Slot(word, restored) = SLOTS.iter().find(|slot| slot.0.compare_exchange(0, 1, Acquire, Relaxed).is_ok())?;
    let is_borrower = !tasks::is_owner();
    // SAFETY: the word is static and ours, and a process that is not the owner was not started by libc's `fork`.
    unsafe {
        if is_borrower {
            task::clear_on_leaving(word.as_ptr() as usize);
        }
        let restored = &mut *restored.get();
        let result = restored.fill(variables).and_then(|list| call(list, &mut restored.words));
        if is_borrower {
            task::clear_on_leaving(0);
        }
        word.store(0, Release);
        result
    }
}

/// Runs `call`, which takes its environment from `environ`, with `list` as that. Other threads see it meanwhile.
pub fn with_environ<T>(list: usize, call: impl FnOnce() -> T) -> T {
    let original = environ();
    // SAFETY: the list is static. libc copies a list that is not its own before it adds to it.
    unsafe { config::environ = list as _ };
    let result = call();
    if environ() == list {
        // SAFETY: nothing has replaced our list, so the program still has its own.
        unsafe { config::environ = original as _ };
    }
    result
}

/// Listed arguments are all written out in the program's source.
pub type Words = ArrayVec<usize, 128>;

struct Restored {
    list: ArrayVec<usize, MOST_VARIABLES>,
    preload: Buffer<{ 2 * KIB }>,
    words: Words,
}

impl Restored {
    const fn new() -> Self {
        Self { list: ArrayVec::new_const(), preload: Buffer::new(), words: ArrayVec::new_const() }
    }

    /// Returns the address of the list. The program's own values win, and its own preloads follow ours.
    fn fill(&mut self, variables: &[usize]) -> Option<usize> {
        let own = || texts(variables).flatten();
        self.list.clear();
        self.words.clear();
        self.preload.clear().push(kept().filter(|variable| variable.starts_with(PRELOAD)).last()?);
        if let Some(preloads) = preloads(variables)?.filter(|preloads| !preloads.is_empty()) {
            self.preload.push(b":").push(preloads);
        }
        let missing = kept().filter(|kept| own().all(|variable| name(variable) != name(kept)));
        let others = own().chain(missing).filter(|variable| !variable.starts_with(PRELOAD));
        let preload = self.preload.whole().map(CStr::to_bytes)?;
        let mut addresses = others.chain([preload]).map(|variable| variable.as_ptr() as usize).chain([0]);
        addresses.try_for_each(|address| self.list.try_push(address).ok())?;
        Some(self.list.as_ptr() as usize)
    }
}

pub fn environ() -> usize {
    // SAFETY: it only reads the pointer.
    unsafe { config::environ as usize }
}

/// Linux takes a null list for an empty one.
unsafe fn variables<'a>(list: usize) -> Option<&'a [usize]> {
    // SAFETY: the caller vouches that it stays as it is.
    if list == 0 { Some(&[]) } else { unsafe { Reader::default().terminated(list) } }
}

fn texts(variables: &[usize]) -> impl Iterator<Item = Option<&[u8]>> {
    let mut reader = Reader::default();
    // SAFETY: the addresses are from an environment, whose strings stay as they are for as long as its list.
    variables.iter().map(move |&address| unsafe { reader.terminated(address) })
}

fn name(variable: &[u8]) -> &[u8] {
    variable.split(|&byte| byte == b'=').next().unwrap_or(variable)
}

/// The value that the loader will use, which is the last. The outer `None` is for a string that cannot be read.
fn preloads(variables: &[usize]) -> Option<Option<&[u8]>> {
    texts(variables).try_fold(None, |found, text| Some(text?.strip_prefix(PRELOAD).or(found)))
}

fn loads_shim(variables: &[usize]) -> Option<bool> {
    let mut entries = preloads(variables)?.unwrap_or_default().split(|byte| b" :".contains(byte));
    Some(entries.any(|entry| settings::program_name(entry).starts_with(b"libhugeshim.so")))
}
