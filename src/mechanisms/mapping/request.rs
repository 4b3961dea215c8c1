//! The program's requests for mappings.

use libc::{
    MAP_ANONYMOUS, MAP_FIXED, MAP_FIXED_NOREPLACE, MAP_NORESERVE, MAP_POPULATE, MAP_PRIVATE, MAP_SHARED, c_int,
};

use crate::process::host;
use crate::sys::memory::READ_WRITE;
use crate::units::{Span, align_up, is_aligned};

#[derive(Clone, Copy)]
pub struct Request {
    pub address: usize,
    pub len: usize,
    pub protection: c_int,
    pub flags: c_int,
    pub offset: i64,
}

/// The next definition of `mmap`, with the program's descriptor.
pub type Forward<'a> = &'a dyn Fn(Request) -> Option<usize>;

#[derive(Clone, Copy)]
pub struct Remap {
    pub address: usize,
    pub len: usize,
    pub new_len: usize,
    pub flags: c_int,
    pub new_address: usize,
}

/// The next definition of `mremap`.
pub type ForwardRemap<'a> = &'a dyn Fn(Remap) -> crate::sys::Result<usize>;

#[derive(Clone, Copy, PartialEq)]
pub enum Sort {
    Private,
    Reservation,
    Shared,
    /// Files, stacks, hugetlb, locked and executable memory, and anything with a flag that we do not know.
    Other,
}

impl Request {
    pub fn sort(self) -> Sort {
        let sharing = (self.flags & !(MAP_FIXED | MAP_FIXED_NOREPLACE | MAP_NORESERVE | MAP_POPULATE)) ^ MAP_ANONYMOUS;
        match (sharing, self.protection) {
            _ if self.offset != 0 || self.len == 0 || self.len > isize::MAX as usize => Sort::Other,
            (MAP_PRIVATE, READ_WRITE) => Sort::Private,
            (MAP_PRIVATE, libc::PROT_NONE) => Sort::Reservation,
            (MAP_SHARED, READ_WRITE) => Sort::Shared,
            _ => Sort::Other,
        }
    }

    pub fn is_placed_by_kernel(self) -> bool {
        self.address == 0 && self.flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) == 0
    }

    pub fn replaces(self) -> bool {
        self.flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) == MAP_FIXED
    }
}

/// The pages that a call covers, or none if the kernel will refuse its address or length.
pub fn pages(address: usize, len: usize) -> Span {
    let page = host::sizes().page;
    let is_valid = is_aligned(address, page) && address.checked_add(len).is_some_and(|end| end <= isize::MAX as usize);
    if is_valid { Span::at(address, align_up(len, page)) } else { Span::default() }
}
