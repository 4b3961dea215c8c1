//! The routes of the calls that start a program. Each takes the next definition, and returns where to jump.

use core::ffi::c_long;

use arrayvec::ArrayVec;

use crate::process::heirs::{self, Restored};

type Arguments = [usize; 6];

/// For a call that takes the environment as its argument `at`. `before` runs once that has been noted.
pub fn with_list(next: usize, arguments: &mut Arguments, at: usize, before: impl FnOnce()) -> usize {
    // SAFETY: the program may not change the environment during the call.
    let variables = arguments.get(at).and_then(|&list| unsafe { heirs::to_restore(list) });
    before();
    let result = variables.and_then(|variables| call_restored(next, *arguments, at, variables));
    result.map_or(next, |result| returning(arguments, result))
}

/// `execle` takes the environment after the null that ends its other arguments.
pub fn execle(next: usize, arguments: &mut Arguments, before: impl FnOnce()) -> usize {
    /// They are all written out in the program's source.
    const MOST_ARGUMENTS: usize = 128;
    static EXECVE: crate::sys::link::Next = crate::sys::link::Next::new(c"execve");
    let saved = arguments.as_ptr().expose_provenance();
    // SAFETY: the program has passed every argument up to the null, and one more.
    let nth = |index| unsafe { super::jump::nth_argument(saved, index) };
    let end = heirs::is_wanted().then(|| (1..MOST_ARGUMENTS).find(|&index| nth(index) == 0)).flatten();
    // SAFETY: the program may not change the environment during the call.
    let restoring = end.and_then(|end| Some((end, unsafe { heirs::to_restore(nth(end + 1)) }?)));
    before();
    let result = restoring.and_then(|(end, variables)| {
        let mut words = ArrayVec::<_, MOST_ARGUMENTS>::new();
        (1..=end).try_for_each(|index| words.try_push(nth(index)).ok())?;
        call_restored(EXECVE.address(), [nth(0), words.as_ptr() as usize, 0, 0, 0, 0], 2, variables)
    });
    result.map_or(next, |result| returning(arguments, result))
}

/// The call is made from here, since the new environment lives on this stack: a `vfork` child can free nothing else.
#[inline(never)]
fn call_restored(next: usize, mut arguments: Arguments, at: usize, variables: &[usize]) -> Option<c_long> {
    let mut restored = Restored::new();
    *arguments.get_mut(at)? = restored.fill(variables)?;
    let [a, b, c, d, e, f] = arguments;
    // SAFETY: each of these functions takes at most six integers or pointers, and returns an integer in a register.
    Some(unsafe { core::mem::transmute::<usize, unsafe extern "C" fn(usize, ...) -> c_long>(next)(a, b, c, d, e, f) })
}

/// Makes the hook return `result`.
fn returning([first, ..]: &mut Arguments, result: c_long) -> usize {
    extern "C" fn same(result: c_long) -> c_long {
        result
    }
    *first = result as usize;
    same as *const () as usize
}
