//! Reads the environment, once. Values are copied, since a program may overwrite its environment and `argv`.
#![allow(unsafe_code)]

use core::cell::UnsafeCell;
use core::ffi::{CStr, c_char};
use core::fmt::Write;

use spin::mutex::SpinMutex;

use super::sandbox::{self, Filter};
use super::state::State;
use crate::settings::{self, MAX_PATH, Mode, Problem, Settings};
use crate::sys::link::{standby, weak};
use crate::sys::text::Buffer;
use crate::sys::{file, task};
use crate::units::Nanos;

unsafe extern "C" {
    pub(super) static mut environ: *mut *const c_char;
    static program_invocation_name: *const c_char;
}

pub struct Config {
    /// Without its text values.
    pub settings: Settings<'static>,
    pub page: usize,
    pub reporting: bool,
    /// The user has set glibc's pad or thresholds, so we leave them alone.
    pub malloc_is_tuned: bool,
    /// The user has asked glibc itself for huge pages, so the heap is its business.
    pub malloc_goes_huge: bool,
}

/// Written only by [`read`].
struct Published(UnsafeCell<Config>);

// SAFETY: `read` writes it while the state is `Busy`, and it is read only after a later state was seen.
unsafe impl Sync for Published {}

#[unsafe(link_section = ".data")]
static CONFIG: Published = Published(UnsafeCell::new(Config {
    settings: Settings::DEFAULT,
    page: 4096,
    reporting: false,
    malloc_is_tuned: false,
    malloc_goes_huge: false,
}));

/// Call it only after `configure` has had its chance.
#[inline]
pub fn get() -> &'static Config {
    // SAFETY: see `Published`. The settings are read before the program can have started a thread.
    unsafe { &*CONFIG.0.get() }
}

/// What the report needs to know from the start of the program.
pub struct Origin {
    /// `HUGESHIM_REPORT=` and the absolute path.
    variable: Buffer<{ REPORT_PREFIX.len() + MAX_PATH + 1 }>,
    pub program: Buffer<256>,
    pub pid: u32,
    pub loaded_at: Nanos,
}

const REPORT_PREFIX: &[u8] = b"HUGESHIM_REPORT=";

impl Origin {
    pub fn path(&self) -> Option<&CStr> {
        CStr::from_bytes_with_nul(self.variable.whole()?.to_bytes_with_nul().get(REPORT_PREFIX.len()..)?).ok()
    }
}

pub static ORIGIN: SpinMutex<Origin> =
    SpinMutex::new(Origin { variable: Buffer::new(), program: Buffer::new(), pid: 0, loaded_at: 0 });

/// The path of the ledger, or nothing. It is with the data that every process writes.
#[unsafe(link_section = ".data")]
pub static LEDGER: SpinMutex<Buffer<256>> = SpinMutex::new(Buffer::new());

pub fn has_ledger() -> bool {
    LEDGER.try_lock().is_some_and(|path| !path.bytes().is_empty())
}

/// The path by which the program was started.
pub fn executable() -> &'static [u8] {
    // SAFETY: the kernel puts a terminated path there, for the life of the process.
    unsafe { (libc::getauxval(libc::AT_EXECFN) as *const c_char).as_ref().map_or(c"", |path| CStr::from_ptr(path)) }
        .to_bytes()
}

/// False in `.preinit_array`, which runs before libc's constructor.
pub fn is_readable() -> bool {
    // SAFETY: it only reads the pointer, which libc sets before the program can have started a thread.
    unsafe { !environ.is_null() }
}

/// The places in `environ` of the variables that may concern us. Testing the first letter saves measuring the others.
fn slots() -> impl Iterator<Item = *mut *const c_char> {
    // SAFETY: `environ` is not null, and is an array of strings that ends with a null pointer.
    let slots = (0..).map(|index| unsafe { environ.add(index) }).take_while(|&slot| unsafe { !(*slot).is_null() });
    // SAFETY: a string has at least its terminator.
    slots.filter(|&slot| matches!(unsafe { *(*slot).cast::<u8>() }, b'H' | b'h' | b'M' | b'G'))
}

fn text_in(slot: *mut *const c_char) -> &'static [u8] {
    // SAFETY: the slot is one of `slots`, and the text is used only while the settings are read.
    unsafe { CStr::from_ptr(*slot) }.to_bytes()
}

fn variables() -> impl Iterator<Item = (&'static [u8], &'static [u8])> {
    slots().filter_map(|slot| {
        let mut parts = text_in(slot).splitn(2, |&byte| byte == b'=');
        Some((parts.next()?, parts.next()?))
    })
}

/// Use it only as the library loads, since the program may overwrite it.
#[inline(always)]
pub fn argv0() -> &'static [u8] {
    // SAFETY: libc keeps it null or a terminated string.
    unsafe { program_invocation_name.as_ref().map_or(c"", |name| CStr::from_ptr(name)) }.to_bytes()
}

/// Returns the state that follows from the settings.
#[inline(never)]
#[unsafe(link_section = "startup")]
pub(super) fn read() -> State {
    // SAFETY: the state is `Busy`, so nobody else holds a reference. `getauxval` only reads, and finds these two.
    let (config, page, secure) =
        unsafe { (&mut *CONFIG.0.get(), libc::getauxval(libc::AT_PAGESZ), libc::getauxval(libc::AT_SECURE)) };
    let mut settings = Settings::DEFAULT;
    if secure == 0 {
        for (name, value) in variables() {
            if let Err(problem) = settings.apply(name, value) {
                complain(problem);
            }
            config.note_malloc_setting(name, value);
        }
    }
    let argv0 = argv0();
    if !settings.rules.is_empty() {
        settings = follow_profile(settings, argv0);
    }
    config.settings = Settings { only: b"", skip: b"", report: b"", ledger: b"", lib_dir: b"", rules: b"", ..settings };
    config.page = page as usize;
    if !settings.ledger.is_empty()
        && let Some(mut path) = LEDGER.try_lock()
    {
        path.push(settings.ledger);
    }
    config.reporting = !settings.report.is_empty() && note_origin(settings.report, argv0).is_some();

    if settings.mode == Mode::Off {
        State::Off
    } else if !(settings.only.is_empty() && settings.skip.is_empty() || settings.selects(argv0)) {
        State::Skipped
    } else if weak!("__sanitizer_set_report_path") != 0 {
        State::Sanitizer
    } else if weak!("_r_debug") == 0 {
        State::NotGlibc
    } else {
        State::Dormant
    }
}

/// The allocator does not depend on the policy, so `off` with mimalloc is mimalloc alone.
#[inline(never)]
fn follow_profile(general: Settings<'static>, argv0: &[u8]) -> Settings<'static> {
    let settings = general.for_program(argv0, variables());
    if settings.mimalloc && settings.selects(argv0) && weak!("__sanitizer_set_report_path") == 0 {
        standby::start();
    }
    settings
}

const TUNABLES: [&[u8]; 4] = [b"top_pad=", b"trim_threshold=", b"mmap_threshold=", b"mmap_max="];

/// Accepts a line of /etc/tunables.conf that sets how the heap grows. It may start with modifiers.
pub(super) fn tunes_malloc(line: &[u8]) -> Option<()> {
    let line = line.split(|&byte| byte == b'#').next()?;
    let tunable = (0..line.len()).find_map(|at| line.get(at..)?.strip_prefix(b"glibc.malloc."))?.trim_ascii_end();
    let goes_huge = tunable.strip_prefix(b"hugetlb=").is_some_and(|value| value != b"0");
    (goes_huge || TUNABLES.iter().any(|name| tunable.starts_with(name))).then_some(())
}

impl Config {
    fn note_malloc_setting(&mut self, name: &[u8], value: &[u8]) {
        const VARIABLES: [&[u8]; 4] = [b"TOP_PAD_", b"TRIM_THRESHOLD_", b"MMAP_THRESHOLD_", b"MMAP_MAX_"];
        self.malloc_is_tuned |= name.strip_prefix(b"MALLOC_").is_some_and(|name| VARIABLES.contains(&name));
        if name == b"GLIBC_TUNABLES" {
            for tunable in value.split(|&byte| byte == b':').filter_map(|text| text.strip_prefix(b"glibc.malloc.")) {
                self.malloc_is_tuned |= TUNABLES.iter().any(|name| tunable.starts_with(name));
                self.malloc_goes_huge |= tunable.strip_prefix(b"hugetlb=").is_some_and(|value| value != b"0");
            }
        }
    }
}

#[cold]
#[inline(never)]
fn complain(problem: Problem) {
    let mut line = Buffer::<1024>::new();
    let outcome = if matches!(problem, Problem::UnknownName(_)) { "ignoring it" } else { "using the default" };
    let _ = writeln!(line, "hugeshim: {problem} ({outcome})");
    file::write_stderr(line.bytes());
}

/// A relative path is made absolute, in the environment too, so that a whole tree writes to one file despite `chdir`.
/// Under a lethal filter there is no record.
#[inline(never)]
fn note_origin(path: &[u8], argv0: &[u8]) -> Option<()> {
    if sandbox::status().is_some_and(|status| status.filter == Filter::Lethal) {
        return None;
    }
    let mut origin = ORIGIN.try_lock()?;
    origin.variable.push(REPORT_PREFIX);
    if path.starts_with(b"/") {
        origin.variable.push(path);
    } else {
        let absolute =
            origin.variable.push(file::current_folder(&mut [0; MAX_PATH]).ok()?).push(b"/").push(path).whole()?;
        let slot = slots().find(|&slot| text_in(slot).starts_with(REPORT_PREFIX))?;
        // The last slot stays, since code that sets the process's title measures its room from it.
        // SAFETY: this is what `putenv` does, and the string is static and never changes again.
        unsafe {
            if !(*slot.add(1)).is_null() {
                *slot = absolute.as_ptr();
            }
        }
    }
    let name = settings::program_name(argv0);
    origin.program.push(name.get(..255).unwrap_or(name));
    (origin.pid, origin.loaded_at) = (task::pid(), task::wall_time());
    Some(())
}
