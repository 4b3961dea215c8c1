//! Runs a seccomp filter on a made-up system call, to learn what the kernel would do with the real one.

use libc::sock_filter;

#[cfg(target_arch = "x86_64")]
const AUDIT_ARCH: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const AUDIT_ARCH: u32 = 0xc000_00b7;

/// Whether the filter would kill or signal the caller of system call `number` with these third and fourth
/// arguments.
/// A filter that cannot be followed counts as lethal.
pub fn is_lethal(filter: &[sock_filter], number: libc::c_long, [third, fourth]: [u32; 2]) -> bool {
    let data = [number as u32, AUDIT_ARCH, 0, 0, 0, 0, 0, 0, third, 0, fourth, 0, 0, 0, 0, 0];
    run(filter, &data).is_none_or(|verdict| {
        let lethal = [libc::SECCOMP_RET_KILL_PROCESS, libc::SECCOMP_RET_KILL_THREAD, libc::SECCOMP_RET_TRAP];
        lethal.contains(&(verdict & libc::SECCOMP_RET_ACTION_FULL))
    })
}

/// The classic BPF that filter compilers emit: loads, masks, jumps and returns. Jumps go only forward, so it ends.
fn run(filter: &[sock_filter], data: &[u32]) -> Option<u32> {
    const LOAD: u32 = libc::BPF_LD | libc::BPF_W | libc::BPF_ABS;
    const AND: u32 = libc::BPF_ALU | libc::BPF_AND;
    const JUMP: u32 = libc::BPF_JMP | libc::BPF_JA;
    const IF_EQUAL: u32 = libc::BPF_JMP | libc::BPF_JEQ;
    const IF_ABOVE: u32 = libc::BPF_JMP | libc::BPF_JGT;
    const IF_NOT_BELOW: u32 = libc::BPF_JMP | libc::BPF_JGE;
    const IF_ANY_BIT: u32 = libc::BPF_JMP | libc::BPF_JSET;
    let (mut next, mut value) = (0, 0);
    loop {
        let &sock_filter { code, jt, jf, k } = filter.get(next)?;
        let branch = |taken| usize::from(if taken { jt } else { jf });
        next += 1;
        match u32::from(code) {
            LOAD => value = *data.get(k as usize / 4)?,
            AND => value &= k,
            JUMP => next += k as usize,
            IF_EQUAL => next += branch(value == k),
            IF_ABOVE => next += branch(value > k),
            IF_NOT_BELOW => next += branch(value >= k),
            IF_ANY_BIT => next += branch(value & k != 0),
            libc::BPF_RET => return Some(k),
            _ => return None,
        }
    }
}
