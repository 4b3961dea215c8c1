//! The calls that start a program. Each route takes the next definition, and returns where to jump.

use core::ffi::c_long;
use core::mem::transmute;

use crate::engine;
use crate::mechanisms::lifecycle;
use crate::process::heirs;
use crate::report::{self, End};
use crate::sys::file;
use crate::sys::link::Next;

type Arguments = [usize; 6];

/// `$route` also gets the next definition.
macro_rules! routing {
    ($($name:ident)+: $route:expr) => {$(
        jumping!($name => |arguments: &mut Arguments| {
            #[unsafe(link_section = "nexts")]
            static NEXT: Next = Next::new(c_name!($name));
            $route(&NEXT, arguments)
        });
    )+};
}

routing!(execve: |next: &Next, arguments: &mut Arguments| exec(next.address(), arguments, 2, arguments[0]));
routing!(execvpe fexecve: |next: &Next, arguments| exec(next.address(), arguments, 2, 0));
routing!(execveat: |next: &Next, arguments| exec(next.address(), arguments, 3, 0));
routing!(execv: |next, arguments| exec_by_form(next, arguments, b"v"));
routing!(execvp: |next, arguments| exec_by_form(next, arguments, b"vp"));
routing!(execl: |next, arguments| exec_by_form(next, arguments, b"l"));
routing!(execlp: |next, arguments| exec_by_form(next, arguments, b"lp"));
routing!(execle: |next, arguments| exec_by_form(next, arguments, b"le"));
routing!(system popen: |next: &Next, arguments| spawn(next.address(), arguments, None));
// Before glibc 2.15, these ran a file of unknown format with the shell.
static SPAWNS: [Next; 2] = [Next::new(c"posix_spawn"), Next::new(c"posix_spawnp")];
jumping!(posix_spawn => |arguments| spawn(SPAWNS[0].address_as_linked(c"GLIBC_2.15"), arguments, Some(5)));
jumping!(posix_spawnp => |arguments| spawn(SPAWNS[1].address_as_linked(c"GLIBC_2.15"), arguments, Some(5)));

/// Shells try each folder of the PATH in turn, and only an attempt that can succeed deserves a line. A `path` of 0 is
/// not known.
fn write_report(path: usize) {
    if report::is_wanted() && (path == 0 || file::exists(path)) {
        report::write(End::Exec);
    }
}

/// For a call that takes the environment as its argument `at`.
pub fn exec(next: usize, arguments: &mut Arguments, at: usize, path: usize) -> usize {
    // SAFETY: the program may not change the environment during the call.
    let variables = arguments.get(at).and_then(|&list| unsafe { heirs::to_restore(list) });
    write_report(path);
    let result = variables.and_then(|it| heirs::with_restored(it, |list, _| call_with(next, *arguments, at, list)));
    result.map_or(next, |result| returning(arguments, result))
}

/// For a call whose environment cannot be replaced in a register. `execve` or `execvpe` then stands in for it.
/// `form` is the end of its name: `l` for listed arguments, `e` for an environment after them, and `p` for a search.
fn exec_by_form(next: &Next, arguments: &mut Arguments, form: &[u8]) -> usize {
    const MOST_LISTED: usize = 128;
    static EXECVE: Next = Next::new(c"execve");
    static EXECVPE: Next = Next::new(c"execvpe");
    if !heirs::is_wanted() {
        return next.address();
    }
    let ([is_listed, has_environment, searches], saved) =
        ([b'l', b'e', b'p'].map(|letter| form.contains(&letter)), arguments.as_ptr().expose_provenance());
    // SAFETY: the program has passed every argument up to the null, and with an `e` one more.
    let nth = |index| unsafe { nth_argument(saved, index) };
    let after_null = || (1..MOST_LISTED).find(|&index| nth(index) == 0).map(|end| nth(end + 1));
    let list = if has_environment { after_null() } else { Some(heirs::environ()) };
    // SAFETY: the program may not change the environment during the call.
    let variables = list.and_then(|list| unsafe { heirs::to_restore(list) });
    write_report(if searches { 0 } else { nth(0) });
    let stand_in = |list, words: &mut heirs::Words| {
        while is_listed && words.last() != Some(&0) {
            words.try_push(nth(words.len() + 1)).ok()?;
        }
        let vector = if is_listed { words.as_ptr() as usize } else { nth(1) };
        call_with(if searches { &EXECVPE } else { &EXECVE }.address(), [nth(0), vector, 0, 0, 0, 0], 2, list)
    };
    variables.and_then(|it| heirs::with_restored(it, stand_in)).map_or(next.address(), |it| returning(arguments, it))
}

/// An integer argument of a variadic call, given the address of the six that its route got.
///
/// # Safety
/// The program has passed that many.
unsafe fn nth_argument(saved: usize, index: usize) -> usize {
    const IN_REGISTERS: usize = if cfg!(target_arch = "x86_64") { 6 } else { 8 };
    // Two words lie between the saved registers and the arguments on the stack: see `jumping`.
    let word = if index < IN_REGISTERS { index } else { index + 2 };
    // SAFETY: the word is in the hook's frame or the caller's.
    unsafe { (saved as *const usize).add(word).read() }
}

/// For a call that starts a child and returns. Without an argument `at`, it takes the environment from `environ`.
fn spawn(next: usize, arguments: &mut Arguments, at: Option<usize>) -> usize {
    let (given, list) = (*arguments, at.map_or(Some(heirs::environ()), |at| arguments.get(at).copied()));
    // SAFETY: a program may not change the environment while it starts another.
    let variables = list.and_then(|list| unsafe { heirs::to_restore(list) });
    if variables.is_none() && !engine::is_in_a_childs_way() {
        return next;
    }
    let restored = |list, _: &mut heirs::Words| match at {
        Some(at) => call_with(next, given, at, list),
        None => Some(heirs::with_environ(list, || call(next, given))),
    };
    let start = || variables.and_then(|it| heirs::with_restored(it, restored)).unwrap_or_else(|| call(next, given));
    returning(arguments, lifecycle::around_spawn(start))
}

fn call_with(next: usize, mut arguments: Arguments, at: usize, list: usize) -> Option<c_long> {
    *arguments.get_mut(at)? = list;
    Some(call(next, arguments))
}

fn call(next: usize, [a, b, c, d, e, f]: Arguments) -> c_long {
    // SAFETY: each of these functions takes at most six integers or pointers, and returns one in a register.
    unsafe { transmute::<usize, unsafe extern "C" fn(usize, ...) -> c_long>(next)(a, b, c, d, e, f) }
}

/// Makes the hook return `result`.
fn returning([first, ..]: &mut Arguments, result: c_long) -> usize {
    extern "C" fn same(result: c_long) -> c_long {
        result
    }
    *first = result as usize;
    same as *const () as usize
}
