//! `RTLD_NEXT` without `dlsym`: a read-only walk of the dynamic linker's list of loaded objects.
//!
//! `dlsym` takes a lock, may allocate, clears the program's pending `dlerror`, and before glibc 2.34 needs libdl,
//! which every process would then have to load. This walk is safe in a signal handler and in a forked child.
//! It ends at the first definition, which is among the objects loaded at start-up; those are never unloaded.

pub mod standby;

use core::ffi::{CStr, c_char};

use libc::Elf64_Sym;
use once_cell::race::OnceNonZeroUsize;

/// The address of a symbol that need not exist, or 0. The reference has no version, so any libc can load it.
macro_rules! weak {
    ($symbol:literal) => {{
        let address: usize;
        // SAFETY: it only loads the symbol's entry in the global offset table.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            core::arch::asm!(
                concat!(".weak ", $symbol), concat!("mov {0}, qword ptr [rip + ", $symbol, "@GOTPCREL]"),
                out(reg) address, options(pure, nomem, nostack),
            );
            #[cfg(target_arch = "aarch64")]
            core::arch::asm!(
                concat!(".weak ", $symbol),
                concat!("adrp {0}, :got:", $symbol), concat!("ldr {0}, [{0}, :got_lo12:", $symbol, "]"),
                out(reg) address, options(pure, nomem, nostack),
            );
        }
        address
    }};
}
pub(crate) use weak;

/// The public head of `struct link_map`.
#[repr(C)]
pub struct Object {
    bias: usize,
    name: *const c_char,
    dynamic: *const [usize; 2],
    next: *const Object,
}

/// The public head of `struct r_debug`.
#[repr(C)]
struct Debug {
    version: i32,
    first: *const Object,
}

unsafe extern "C" {
    static _DYNAMIC: [usize; 2];
}

/// Every object, in the order in which the linker searches them.
fn objects() -> impl Iterator<Item = &'static Object> {
    let (glibc, musl) = (weak!("_r_debug") as *const Debug, weak!("_dl_debug_addr") as *const *const Debug);
    // SAFETY: these are the two C libraries' public structures, complete before any library's code runs.
    let first = unsafe { glibc.as_ref().or_else(|| musl.as_ref()?.as_ref()).and_then(|debug| debug.first.as_ref()) };
    // SAFETY: `next` is null or another object.
    core::iter::successors(first, |object| unsafe { object.next.as_ref() })
}

/// The next definition of `name` after ours, and the object that has it.
pub fn next_definition(name: &CStr) -> Option<(&'static Object, usize)> {
    let is_other = |object: &&Object| !object.is_ours();
    // The second part serves when the library was loaded after libc, and so interposes nothing.
    let order = objects().skip_while(is_other).skip(1).chain(objects().skip(1).take_while(is_other));
    order.into_iter().find_map(|object| Some((object, object.find(name)?)))
}

/// The function that stands in for `name`, once [`standby`] has started. Asking for one before rules that out.
pub fn standby_definition(name: &CStr) -> Option<usize> {
    let address = weak!("hugeshim_standby_find");
    // SAFETY: this is its signature, and an optional function pointer is null where the symbol is missing.
    let find: Option<extern "C" fn(*const c_char) -> usize> = unsafe { core::mem::transmute(address) };
    Some(find?(name.as_ptr())).filter(|&address| address != 0)
}

/// The definition that the dynamic linker would choose.
pub fn first_definition(name: &CStr) -> Option<usize> {
    objects().find_map(|object| object.find(name))
}

pub fn is_defined_by_executable(name: &CStr) -> bool {
    objects().next().is_some_and(|executable| executable.find(name).is_some())
}

/// The next definition of a function, looked up on first use.
pub struct Next {
    name: &'static CStr,
    address: OnceNonZeroUsize,
}

impl Next {
    pub const fn new(name: &'static CStr) -> Self {
        Self { name, address: OnceNonZeroUsize::new() }
    }

    /// Never 0: a function that nobody defines fails with ENOSYS.
    #[inline]
    pub fn address(&self) -> usize {
        self.address.get().map_or_else(|| self.look_up(), usize::from)
    }

    /// For a function whose behaviour changed in `version`. An executable from before that gets the old one.
    pub fn address_as_linked(&self, version: &CStr) -> usize {
        let is_old = || objects().next().is_some_and(|it| !it.mentions(version) && it.mentions(self.name));
        let old = || next_definition(self.name)?.0.find_version(self.name, true)?.try_into().ok();
        if self.address.get().is_none()
            && is_old()
            && let Some(old) = old()
        {
            let _ = self.address.set(old);
        }
        self.address()
    }

    #[cold]
    fn look_up(&self) -> usize {
        extern "C" fn missing() -> isize {
            // SAFETY: libc gives every thread an errno.
            unsafe { *libc::__errno_location() = libc::ENOSYS };
            -1
        }
        let found = standby_definition(self.name).or_else(|| Some(next_definition(self.name)?.1));
        // Before glibc 2.34, libpthread can be loaded later.
        if let Some(address) = found.and_then(|address| address.try_into().ok()) {
            let _ = self.address.set(address);
        }
        found.unwrap_or(missing as *const () as usize)
    }
}

/// Looks up all that are in the section `nexts`, once. Otherwise each forked child would fault in the symbol tables.
#[cfg(preload)]
pub fn look_up_all() {
    unsafe extern "Rust" {
        static __start_nexts: Next;
        static __stop_nexts: Next;
    }
    static ONCE: once_cell::race::OnceBool = once_cell::race::OnceBool::new();
    // SAFETY: the linker puts these symbols at the ends of the section, which holds nothing else.
    let all = unsafe {
        let (start, end) = (&raw const __start_nexts, &raw const __stop_nexts);
        core::slice::from_raw_parts(start, (end as usize - start as usize) / size_of::<Next>())
    };
    ONCE.get_or_init(|| all.iter().all(|next| next.address() != 0));
}

const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_STRSZ: usize = 10;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const DT_VERSYM: usize = 0x6fff_fff0;
const HIDDEN_VERSION: u16 = 0x8000;
const STT_GNU_IFUNC: u8 = 10;

impl Object {
    fn is_ours(&self) -> bool {
        self.dynamic == &raw const _DYNAMIC
    }

    fn entry(&self, tag: usize) -> Option<usize> {
        // SAFETY: the dynamic section is an array of pairs, and the walk stops at its terminator.
        let entries = (0..).map(|index| unsafe { *self.dynamic.add(index) }).take_while(|&[tag, _]| tag != 0);
        entries.into_iter().find(|&[found, _]| found == tag).map(|[_, value]| value)
    }

    /// Whether it imports or exports a symbol or a version of this name.
    fn mentions(&self, name: &CStr) -> bool {
        let Some((names, len)) = self.table::<u8>(DT_STRTAB).zip(self.entry(DT_STRSZ)) else { return false };
        // SAFETY: the table is this long, and is never written.
        unsafe { core::slice::from_raw_parts(names, len) }
            .split(|&byte| byte == 0)
            .any(|it| it.ends_with(name.to_bytes()))
    }

    fn table<T>(&self, tag: usize) -> Option<*const T> {
        let address = self.entry(tag)?;
        // glibc relocates most of these entries in place; musl does not, nor does glibc for the vDSO.
        Some(if address < self.bias { address + self.bias } else { address } as *const T)
    }

    /// This object's definition of `name`: its default version, or else an older one.
    fn symbol(&self, name: &CStr) -> Option<*const Elf64_Sym> {
        self.symbol_version(name, false)
    }

    fn symbol_version(&self, name: &CStr, prefers_old: bool) -> Option<*const Elf64_Sym> {
        let (symbols, names) = (self.table::<Elf64_Sym>(DT_SYMTAB)?, self.table::<u8>(DT_STRTAB)?);
        let (versions, mut found) = (self.table::<u16>(DT_VERSYM), None);
        self.each_candidate(name.to_bytes(), &mut |index| {
            // SAFETY: the index comes from the object's hash table, and the comparison ends at either terminator.
            unsafe {
                let symbol = *symbols.add(index);
                let mut wanted = name.to_bytes_with_nul().iter().zip(symbol.st_name as usize..);
                if symbol.st_shndx != 0 && wanted.all(|(&byte, at)| *names.add(at) == byte) {
                    let hidden = versions.is_some_and(|versions| *versions.add(index) & HIDDEN_VERSION != 0);
                    if found.is_none() || hidden == prefers_old {
                        found = Some(symbols.add(index));
                    }
                }
            }
        });
        found
    }

    /// The address of `name` in this object.
    pub fn find(&self, name: &CStr) -> Option<usize> {
        self.find_version(name, false)
    }

    fn find_version(&self, name: &CStr, prefers_old: bool) -> Option<usize> {
        // SAFETY: it points into the object's symbol table.
        let symbol = unsafe { *self.symbol_version(name, prefers_old)? };
        let address = self.bias.wrapping_add(symbol.st_value as usize);
        if symbol.st_info & 0xf != STT_GNU_IFUNC {
            return Some(address);
        }
        // SAFETY: the symbol is a resolver. It may take the CPU's capabilities, as it does on AArch64.
        Some(unsafe { core::mem::transmute::<usize, extern "C" fn(u64) -> usize>(address)(libc::getauxval(16)) })
    }

    /// Calls `visit` with the index of each symbol that hashes as `name` does.
    fn each_candidate(&self, name: &[u8], visit: &mut dyn FnMut(usize)) -> Option<()> {
        let gnu = self.table::<u32>(DT_GNU_HASH);
        let table = gnu.or_else(|| self.table(DT_HASH))?;
        // SAFETY: the linker has searched this table in the same way, so every index that it yields is inside it.
        let word = |index: usize| unsafe { *table.add(index) } as usize;
        if gnu.is_some() {
            let hash = name.iter().fold(5381_u32, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
            let (buckets, first) = (4 + 2 * word(2), word(1));
            let start = word(buckets + (hash as usize).checked_rem(word(0))?);
            for index in (start >= first.max(1)).then_some(start)?.. {
                let link = word(buckets + word(0) + index - first);
                if link | 1 == hash as usize | 1 {
                    visit(index);
                }
                if link & 1 == 1 {
                    break;
                }
            }
        } else {
            let hash = name.iter().fold(0_u32, |hash, &byte| {
                let hash = (hash << 4).wrapping_add(byte.into());
                (hash ^ ((hash >> 24) & 0xf0)) & 0x0fff_ffff
            });
            let start = word(2 + (hash as usize).checked_rem(word(0))?);
            let chain = core::iter::successors(Some(start), |&index| Some(word(2 + word(0) + index)));
            chain.take_while(|&index| index != 0).for_each(visit);
        }
        Some(())
    }
}
