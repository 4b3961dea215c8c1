//! Holds back other threads' writes, by a userfaultfd whose faults nobody answers.

use super::file::File;
use super::raw::{Result, syscall};
use crate::units::Span;

const NEW: usize = 0xaa00;
const API: usize = 0xc018_aa3f;
const REGISTER: usize = 0xc020_aa00;
const WRITE_PROTECT: usize = 0xc018_aa06;

/// Dropping it wakes the writers, which then try again on whatever is mapped there.
pub struct Freezer(File);

impl Freezer {
    /// It must stop the kernel's writes too, or a `read` would fail. That takes CAP_SYS_PTRACE,
    /// `vm.unprivileged_userfaultfd` or access to the device.
    pub fn open() -> Result<Self> {
        const VERSION: usize = 0xaa;
        const PROTECTS_HUGETLB: usize = 1 << 12;
        let flags = libc::O_CLOEXEC as usize;
        // SAFETY: neither call takes a pointer.
        let descriptor = unsafe {
            syscall(libc::SYS_userfaultfd, [flags]).or_else(|_| {
                let device = File::update(c"/dev/userfaultfd")?;
                syscall(libc::SYS_ioctl, [device.0, NEW, flags])
            })
        }?;
        let freezer = Self(File(descriptor));
        freezer.control(API, [VERSION, PROTECTS_HUGETLB, 0, 0]).map(|()| freezer)
    }

    /// Nobody may write to `span` from now on, the caller included.
    pub fn freeze(&self, span: Span) -> Result<()> {
        const ON_WRITES: usize = 2;
        const PROTECT: usize = 1;
        self.control(REGISTER, [span.start, span.len(), ON_WRITES, 0])?;
        self.control(WRITE_PROTECT, [span.start, span.len(), PROTECT, 0])
    }

    fn control(&self, request: usize, mut words: [usize; 4]) -> Result<()> {
        // SAFETY: each request's structure is at most four words, and none changes the contents of memory.
        unsafe { syscall(libc::SYS_ioctl, [self.0.0, request, words.as_mut_ptr() as usize]) }.map(drop)
    }
}
