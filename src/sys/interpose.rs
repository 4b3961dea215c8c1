//! Macros that define a C function in front of its next definition.
#![cfg_attr(not(preload), allow(unused_macros, reason = "the entry points are the only users"))]

/// Calls the next definition of a C function: `next!(c"name", fn(A, B) -> R)(a, b)`. It must be in an unsafe block
/// that vouches for the signature.
macro_rules! next {
    ($name:expr, fn $($signature:tt)*) => {{
        #[unsafe(link_section = "nexts")]
        static NEXT: $crate::sys::link::Next = $crate::sys::link::Next::new($name);
        core::mem::transmute::<usize, unsafe extern "C" fn $($signature)*>(NEXT.address())
    }};
}

/// A function's name as a C string.
macro_rules! c_name {
    ($name:ident) => {
        match core::ffi::CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) {
            Ok(name) => name,
            Err(_) => c"",
        }
    };
}

/// Exports `$name` as a function that leaves the caller's frame as it was. `dlopen` and `dlsym` take their search path
/// from the return address, `vfork` returns twice, and others are variadic.
///
/// `name => route` calls `route` with the first six arguments, which it may change, and jumps to the address that comes
/// back. `names: before` calls `before` with them, and jumps to the next definition.
macro_rules! jumping {
    ($name:ident => $route:expr) => {
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        pub unsafe extern "C" fn $name() {
            #[cfg(target_arch = "x86_64")]
            core::arch::naked_asm!(
                // Seven pushes keep the stack aligned. `rax` counts a variadic call's vector arguments.
                "push rax", "push r9", "push r8", "push rcx", "push rdx", "push rsi", "push rdi",
                "mov rdi, rsp", "call {}", "mov r11, rax",
                "pop rdi", "pop rsi", "pop rdx", "pop rcx", "pop r8", "pop r9", "pop rax",
                "jmp r11",
                sym $name::route,
            );
            #[cfg(target_arch = "aarch64")]
            core::arch::naked_asm!(
                "stp x0, x1, [sp, #-80]!", "stp x2, x3, [sp, #16]", "stp x4, x5, [sp, #32]",
                "stp x6, x7, [sp, #48]", "stp x29, x30, [sp, #64]",
                "mov x0, sp", "bl {}", "mov x16, x0",
                "ldp x29, x30, [sp, #64]", "ldp x6, x7, [sp, #48]",
                "ldp x4, x5, [sp, #32]", "ldp x2, x3, [sp, #16]", "ldp x0, x1, [sp], #80",
                "br x16",
                sym $name::route,
            );
        }

        #[allow(non_snake_case, reason = "C names it")]
        mod $name {
            #[allow(unused_imports, reason = "the routes use what they need")]
            use super::*;

            pub extern "C" fn route(arguments: &mut [usize; 6]) -> usize {
                $route(arguments)
            }
        }
    };
    ($($name:ident)+: $before:expr) => {$(
        jumping!($name => |arguments: &[usize; 6]| {
            static NEXT: $crate::sys::link::Next = $crate::sys::link::Next::new(c_name!($name));
            $before(arguments);
            NEXT.address()
        });
    )+};
}
