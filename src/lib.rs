//! The library behind `libhugeshim.so`.
#![cfg_attr(not(test), no_std)]

pub mod settings;
pub mod units;

#[cfg(preload)]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
