//! What the user has asked for and what the process allows, read once as the object loads. Until then the pool is off.

use core::cell::UnsafeCell;
use core::ffi::{CStr, c_char};
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Acquire, Release};

use super::objects;
use crate::settings::{Mode, Settings};
use crate::sys::chunk;
use crate::sys::link::{self, weak};
use crate::sys::{file, parse};
use crate::units::{KIB, LEAST_HUGE};

unsafe extern "C" {
    static mut environ: *const *const c_char;
    static program_invocation_name: *const c_char;
}

pub struct Config {
    /// The size of a small page.
    pub page: usize,
    /// The chosen pool's pages, and those that serve heaps and what is too small for the chosen ones.
    pub largest: usize,
    pub usual: usize,
    pub floor: usize,
    pub top_pad: usize,
    /// The kinds of memory that are served. `heap` also says that every block is glibc's.
    pub heap: bool,
    pub mmap: bool,
    pub data: bool,
    pub shm: bool,
    /// The user has set glibc's pad or thresholds.
    pub malloc_is_tuned: bool,
    /// A seccomp filter may forbid our calls, or /proc does not say.
    pub is_confined: bool,
    /// The address of libc's `__libc_single_threaded`, or 0. An import would tie the object to glibc 2.32.
    pub single_threaded: usize,
}

const OFF: Config = Config {
    page: 4 * KIB,
    largest: LEAST_HUGE,
    usual: LEAST_HUGE,
    floor: 0,
    top_pad: 0,
    heap: false,
    mmap: false,
    data: false,
    shm: false,
    malloc_is_tuned: false,
    is_confined: true,
    single_threaded: 0,
};

struct Published(UnsafeCell<Config>);

// SAFETY: it is written once, before `IS_ON` is set, and read only after that.
unsafe impl Sync for Published {}

static CONFIG: Published = Published(UnsafeCell::new(OFF));
static IS_ON: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub fn get() -> &'static Config {
    // SAFETY: see `Published`.
    if IS_ON.load(Acquire) { unsafe { &*CONFIG.0.get() } } else { &OFF }
}

/// Whether a block's header may be read.
#[inline(always)]
pub fn serves_malloc() -> bool {
    get().heap && !chunk::is_hooked()
}

/// `is_sealed` says that the program has installed a seccomp filter already.
///
/// # Safety
/// Only the constructor calls it.
pub unsafe fn read(is_sealed: bool) {
    // SAFETY: `getauxval` only reads, and the kernel always gives these two.
    let (page, secure) = unsafe { (libc::getauxval(libc::AT_PAGESZ) as usize, libc::getauxval(libc::AT_SECURE)) };
    if secure != 0 || weak!("__sanitizer_set_report_path") != 0 || !objects::precedes_glibc() {
        return;
    }
    let Some(settings) = settings() else { return };
    let config = Config {
        page,
        largest: settings.pool,
        // One page of the page table maps a huge page.
        usual: settings.pool.min(page / size_of::<usize>() * page),
        floor: if settings.mode == Mode::Always { 0 } else { settings.floor },
        top_pad: settings.top_pad,
        heap: settings.heap && !settings.mimalloc && !malloc_goes_huge() && objects::malloc_is_glibcs(),
        mmap: settings.mmap,
        data: settings.data,
        shm: settings.shm,
        malloc_is_tuned: malloc_is_tuned(),
        is_confined: is_sealed || is_confined(),
        single_threaded: link::first_definition(c"__libc_single_threaded").unwrap_or(0),
    };
    // SAFETY: this runs once, and nobody reads it before the store below.
    unsafe { *CONFIG.0.get() = config };
    IS_ON.store(true, Release);
}

/// This program's settings, if they ask for a pool. The default library complains about bad ones.
fn settings() -> Option<Settings<'static>> {
    // SAFETY: libc keeps it null or a terminated string.
    let argv0 = unsafe { program_invocation_name.as_ref().map_or(c"", |name| CStr::from_ptr(name)) }.to_bytes();
    let mut general = Settings::DEFAULT;
    for (name, value) in variables() {
        let _ = general.apply(name, value);
    }
    let settings = general.for_program(argv0, variables());
    (settings.pool != 0 && settings.mode != Mode::Off && settings.selects(argv0)).then_some(settings)
}

/// The texts are used only while the settings are read.
fn variables() -> impl Iterator<Item = (&'static [u8], &'static [u8])> {
    // SAFETY: `environ` is null, or an array of strings that ends with a null pointer.
    let nth = |index| unsafe { Some(CStr::from_ptr(environ.as_ref().and_then(|_| (*environ.add(index)).as_ref())?)) };
    (0..).map_while(nth).filter_map(|text| {
        let mut parts = text.to_bytes().splitn(2, |&byte| byte == b'=');
        Some((parts.next()?, parts.next()?))
    })
}

fn malloc_tunables() -> impl Iterator<Item = &'static [u8]> {
    let lists = variables().filter(|&(name, _)| name == b"GLIBC_TUNABLES");
    lists.flat_map(|(_, list)| list.split(|&byte| byte == b':')).filter_map(|it| it.strip_prefix(b"glibc.malloc."))
}

fn malloc_goes_huge() -> bool {
    malloc_tunables().any(|tunable| tunable.starts_with(b"hugetlb=") && tunable != b"hugetlb=0")
}

fn malloc_is_tuned() -> bool {
    const VARIABLES: [&[u8]; 4] = [b"TOP_PAD_", b"TRIM_THRESHOLD_", b"MMAP_THRESHOLD_", b"MMAP_MAX_"];
    const TUNABLES: [&[u8]; 4] = [b"top_pad=", b"trim_threshold=", b"mmap_threshold=", b"mmap_max="];
    variables().any(|(name, _)| name.strip_prefix(b"MALLOC_").is_some_and(|name| VARIABLES.contains(&name)))
        || malloc_tunables().any(|tunable| TUNABLES.iter().any(|name| tunable.starts_with(name)))
}

/// It only opens and reads files, as the dynamic linker has already done.
///
/// The filters that process 1 has too are a container's, which return errors. The default library marks any that it has
/// seen to kill with a limit on file locks.
fn is_confined() -> bool {
    let value = |path, label| file::find(path, |line| parse::labelled(line, label));
    let mut mode = 0;
    let read =
        file::each_line(c"/proc/self/status", &mut |line| mode += parse::labelled(line, "Seccomp:").unwrap_or(0));
    if read.is_err() || mode == 0 {
        return read.is_err();
    }
    let [own, first] = [c"/proc/self/status", c"/proc/1/status"].map(|path| value(path, "Seccomp_filters:"));
    own.is_none() || own != first || value(c"/proc/self/limits", "Max file locks").is_some()
}
