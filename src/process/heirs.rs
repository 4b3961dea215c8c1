//! Whether the programs that this one starts will load the shim, and an environment in which they do.
//!
//! A cleared environment is only noted for the report, unless `HUGESHIM_CLEARED_ENV` is `override`.
#![allow(unsafe_code)]

use core::cell::UnsafeCell;
use core::ffi::CStr;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use arrayvec::ArrayVec;
use spin::mutex::SpinMutex;

use super::{State, config, tasks};
use crate::settings;
use crate::sys::foreign::Reader;
use crate::sys::text::Buffer;
use crate::units::KIB;

const PRELOAD: &[u8] = b"LD_PRELOAD=";
/// What the launcher sets, beside our own variables.
const OTHERS: [&[u8]; 3] = [PRELOAD, b"GLIBC_TUNABLES=", b"ASAN_OPTIONS="];
/// The list is built on the caller's stack. A login shell has under a hundred variables.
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
    has_cleared().then(|| HAS_CLEARED.store(false, Relaxed));
}

/// Whether the user has asked for anything that concerns this module.
#[inline]
pub fn is_wanted() -> bool {
    let config = || config::get();
    !matches!(super::state(), State::Unset | State::Busy | State::Sealed)
        && (config().reporting || config().settings.overrides_cleared_env)
}

/// Notes the environment that a program is about to be started in. Returns its variables if the shim is to be put back.
///
/// # Safety
/// The program leaves the list and its strings as they are for `'a`.
pub unsafe fn to_restore<'a>(list: usize) -> Option<&'a [usize]> {
    (is_wanted() && kept().next().is_some()).then_some(())?;
    // SAFETY: the caller vouches for it.
    let variables = unsafe { variables(list) }.filter(|variables| loads_shim(variables) == Some(false))?;
    let restores = config::get().settings.overrides_cleared_env && tasks::has_stack_to_spare();
    (!restores).then(|| HAS_CLEARED.store(true, Relaxed));
    restores.then_some(variables)
}

/// Runs `call`, which takes its environment from `environ`, with the shim in that. Other threads see it meanwhile.
pub fn with_environ<T>(variables: &[usize], call: impl FnOnce() -> T) -> T {
    static OWN: SpinMutex<Restored> = SpinMutex::new(Restored::new());
    let (mut own, original) = (OWN.try_lock(), environ());
    let Some(list) = own.as_mut().and_then(|own| own.fill(variables)) else { return call() };
    // SAFETY: the list is static. libc copies a list that is not its own before it adds to it.
    unsafe { config::environ = list as _ };
    let result = call();
    // SAFETY: nothing has replaced our list, so the program still has its own.
    (environ() == list).then(|| unsafe { config::environ = original as _ });
    result
}

/// An environment with the shim in it. It points into itself, so it must stay in place while it is used.
pub struct Restored {
    list: ArrayVec<usize, MOST_VARIABLES>,
    preload: Buffer<{ 2 * KIB }>,
}

impl Restored {
    pub const fn new() -> Self {
        Self { list: ArrayVec::new_const(), preload: Buffer::new() }
    }

    /// Returns the address of the list. The program's own values win, and its own preloads follow ours.
    pub fn fill(&mut self, variables: &[usize]) -> Option<usize> {
        let own = || texts(variables).flatten();
        self.list.clear();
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
