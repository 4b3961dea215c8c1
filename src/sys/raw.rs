//! The instructions that enter the kernel.
//!
//! Going round libc leaves errno alone, cannot reach another interposer, and works on the watcher, which has no
//! thread-local storage.

use core::arch::asm;

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
compile_error!("hugeshim supports Linux on x86-64 and AArch64");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(pub i32);

pub type Result<T> = core::result::Result<T, Errno>;

fn decode(value: isize) -> Result<usize> {
    if (-4095..0).contains(&value) { Err(Errno(-value as i32)) } else { Ok(value as usize) }
}

/// # Safety
/// The call, with these arguments, must not break memory safety.
#[inline]
pub unsafe fn syscall<const N: usize>(number: libc::c_long, arguments: [usize; N]) -> Result<usize> {
    let argument = |index: usize| arguments.get(index).copied().unwrap_or(0);
    let value: isize;
    // SAFETY: this is the kernel's calling convention, and the caller vouches for the call.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!(
            "syscall",
            inlateout("rax") number as isize => value,
            in("rdi") argument(0), in("rsi") argument(1), in("rdx") argument(2),
            in("r10") argument(3), in("r8") argument(4), in("r9") argument(5),
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
        #[cfg(target_arch = "aarch64")]
        asm!(
            "svc 0",
            in("x8") number,
            inlateout("x0") argument(0) as isize => value,
            in("x1") argument(1), in("x2") argument(2), in("x3") argument(3),
            in("x4") argument(4), in("x5") argument(5),
            options(nostack),
        );
    }
    decode(value)
}

pub type Main = extern "C" fn(usize) -> !;

/// Calls `clone`. The child runs `main(argument)` below `stack_top`, or below the caller's frames if that is 0.
/// `tid` serves as both the parent's and the child's word.
///
/// # Safety
/// Nothing else uses the child's stack while it lives, and `tid` outlives it if the flags name it.
pub unsafe fn clone(flags: usize, stack_top: usize, tid: *mut u32, main: Main, argument: usize) -> Result<usize> {
    let value: isize;
    // SAFETY: the parent sees an ordinary system call. The child never returns into Rust code of this frame.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!(
            "syscall", "test rax, rax", "jnz 2f", "xor ebp, ebp", "sub rsp, 128", "and rsp, -16", "mov rdi, r12",
            "call r9", "ud2", "2:",
            inlateout("rax") libc::SYS_clone as isize => value,
            in("rdi") flags, in("rsi") stack_top, in("rdx") tid, in("r10") tid, in("r8") 0_usize, in("r9") main,
            in("r12") argument, out("rcx") _, out("r11") _,
            options(nostack),
        );
        #[cfg(target_arch = "aarch64")]
        asm!(
            "svc 0", "cbnz x0, 2f", "mov x29, xzr", "mov x0, x6", "blr x5", "brk 1", "2:",
            in("x8") libc::SYS_clone,
            inlateout("x0") flags as isize => value,
            in("x1") stack_top, in("x2") tid, in("x3") 0_usize, in("x4") tid, in("x5") main, in("x6") argument,
            options(nostack),
        );
    }
    decode(value)
}

/// Calls `main(argument)` below `stack_top`.
///
/// # Safety
/// Nothing else uses that stack until `main` returns.
pub unsafe fn call_on_stack(stack_top: usize, main: extern "C" fn(usize), argument: usize) {
    let stack_top = stack_top & !15;
    // SAFETY: the old stack pointer waits in a register that the callee preserves.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!(
            "mov r12, rsp", "mov rsp, rdx", "call rsi", "mov rsp, r12",
            in("rdi") argument, in("rsi") main, in("rdx") stack_top, out("r12") _, clobber_abi("C"),
        );
        #[cfg(target_arch = "aarch64")]
        asm!(
            "mov x20, sp", "mov sp, x2", "blr x1", "mov sp, x20",
            in("x0") argument, in("x1") main, in("x2") stack_top, out("x20") _, clobber_abi("C"),
        );
    }
}
