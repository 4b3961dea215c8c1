//! The launcher.

fn main() {
    println!("{}", include_bytes!(env!("LIBHUGESHIM_SO")).len());
}
