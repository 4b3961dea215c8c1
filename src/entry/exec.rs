//! The routes of the calls that start a program. Each takes the next definition, and returns where to jump.

use core::ffi::c_long;
use core::mem::transmute;

use arrayvec::ArrayVec;

use crate::process::heirs::{self, Restored};
use crate::sys::link::Next;

type Arguments = [usize; 6];

/// Listed arguments are all written out in the program's source.
const MOST_ARGUMENTS: usize = 128;

/// For a call that takes the environment as its argument `at`. `before` runs once that has been noted.
pub fn with_list(next: usize, arguments: &mut Arguments, at: usize, before: impl FnOnce()) -> usize {
    // SAFETY: the program may not change the environment during the call.
    let variables = arguments.get(at).and_then(|&list| unsafe { heirs::to_restore(list) });
    before();
    let result = variables.and_then(|variables| call_restored(next, *arguments, at, variables));
    result.map_or(next, |result| returning(arguments, result))
}

static EXECVE: Next = Next::new(c"execve");
static EXECVPE: Next = Next::new(c"execvpe");

/// How one of the `exec` family takes its arguments: the letters of its name.
#[derive(Clone, Copy)]
pub struct Form {
    /// `l`: they end with a null, and are not in a vector.
    pub is_listed: bool,
    /// `e`: the environment follows that null.
    pub has_environment: bool,
    /// `p`
    pub searches: bool,
}

/// For a call whose environment cannot be replaced in a register. `execve` or `execvpe` then stands in for it.
pub fn with_stand_in(next: usize, arguments: &mut Arguments, form: Form, before: impl FnOnce()) -> usize {
    let saved = arguments.as_ptr().expose_provenance();
    // SAFETY: the program has passed every argument up to the null, and with an `e` one more.
    let nth = |index| unsafe { super::jump::nth_argument(saved, index) };
    let list = || match form.has_environment {
        true => (1..MOST_ARGUMENTS).find(|&index| nth(index) == 0).map(|end| nth(end + 1)),
        false => Some(heirs::environ()),
    };
    // SAFETY: the program may not change the environment during the call.
    let variables = heirs::is_wanted().then(list).flatten().and_then(|list| unsafe { heirs::to_restore(list) });
    before();
    let result = variables.and_then(|variables| stand_in(form, &nth, variables));
    result.map_or(next, |result| returning(arguments, result))
}

#[inline(never)]
fn stand_in(form: Form, nth: &dyn Fn(usize) -> usize, variables: &[usize]) -> Option<c_long> {
    let mut words = ArrayVec::<_, MOST_ARGUMENTS>::new();
    while form.is_listed && words.last() != Some(&0) {
        words.try_push(nth(words.len() + 1)).ok()?;
    }
    let vector = if form.is_listed { words.as_ptr() as usize } else { nth(1) };
    let next = if form.searches { &EXECVPE } else { &EXECVE };
    call_restored(next.address(), [nth(0), vector, 0, 0, 0, 0], 2, variables)
}

/// For `system` and `popen`.
pub fn with_shell(next: usize, arguments: &mut Arguments, before: impl FnOnce()) -> usize {
    // SAFETY: a program may not change its environment while it starts another.
    let variables = unsafe { heirs::to_restore(heirs::environ()) };
    before();
    let [command, mode, ..] = *arguments;
    // SAFETY: each takes at most two pointers, and returns an integer or a pointer in a register.
    let call = || unsafe { transmute::<usize, unsafe extern "C" fn(usize, usize) -> c_long>(next)(command, mode) };
    variables.map_or(next, |variables| returning(arguments, heirs::with_environ(variables, call)))
}

/// The call is made from here, since the new environment lives on this stack: a `vfork` child can free nothing else.
#[inline(never)]
fn call_restored(next: usize, mut arguments: Arguments, at: usize, variables: &[usize]) -> Option<c_long> {
    let mut restored = Restored::new();
    *arguments.get_mut(at)? = restored.fill(variables)?;
    let [a, b, c, d, e, f] = arguments;
    // SAFETY: each of these functions takes at most six integers or pointers, and returns an integer in a register.
    Some(unsafe { transmute::<usize, unsafe extern "C" fn(usize, ...) -> c_long>(next)(a, b, c, d, e, f) })
}

/// Makes the hook return `result`.
fn returning([first, ..]: &mut Arguments, result: c_long) -> usize {
    extern "C" fn same(result: c_long) -> c_long {
        result
    }
    *first = result as usize;
    same as *const () as usize
}
