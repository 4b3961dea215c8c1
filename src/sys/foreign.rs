//! Strings and lists that the program passes to a system call. The kernel answers a bad address with EFAULT, so we must
//! not crash on one either.

use super::raw::{Errno, syscall};

/// No page is smaller, so one test covers this much.
const LEAST_PAGE: usize = 4096;

/// By `futex`, which every sandbox allows, and which needs no descriptor.
pub fn is_readable(address: usize) -> bool {
    let (call, no_time) = (libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    let arguments = [address, call as usize, u32::MAX as usize, &raw const no_time as usize];
    // SAFETY: the kernel only reads the word and the time, and does not wait.
    unsafe { syscall(libc::SYS_futex, arguments) != Err(Errno(libc::EFAULT)) }
}

/// The `len` items at `address`, if they can all be read.
///
/// # Safety
/// Any bits are a valid `T`, and the program leaves the items as they are for `'a`.
pub unsafe fn items<'a, T>(address: usize, len: usize) -> Option<&'a [T]> {
    let (start, end) = (address as *const T, address.checked_add(len.checked_mul(size_of::<T>())?)?);
    let is_valid =
        len > 0 && start.is_aligned() && (address & !(LEAST_PAGE - 1)..end).step_by(LEAST_PAGE).all(is_readable);
    // SAFETY: all of it is readable and aligned, and the caller vouches for the rest.
    is_valid.then(|| unsafe { core::slice::from_raw_parts(start, len) })
}

/// Remembers the last page that it found readable, since strings tend to lie side by side. It serves one call.
#[derive(Default)]
pub struct Reader {
    page: Option<usize>,
}

impl Reader {
    /// The items at `address` up to the first zero, if they can all be read.
    ///
    /// # Safety
    /// Any bits are a valid `T`, and the program leaves the items as they are for `'a`.
    pub unsafe fn terminated<'a, T: Default + PartialEq>(&mut self, address: usize) -> Option<&'a [T]> {
        let (start, mut len) = (Some(address as *const T).filter(|it| !it.is_null() && it.is_aligned())?, 0);
        loop {
            let item = start.wrapping_add(len);
            let page = item.addr() & !(LEAST_PAGE - 1);
            if self.page != Some(page) && !is_readable(page) {
                return None;
            }
            self.page = Some(page);
            // SAFETY: every page up to this item is readable, and the caller vouches for the rest.
            unsafe {
                if *item == T::default() {
                    return Some(core::slice::from_raw_parts(start, len));
                }
            }
            len += 1;
        }
    }
}
