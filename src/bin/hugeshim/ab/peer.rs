//! The alternatives to the shim, each in its huge-page configuration.

use std::ffi::CStr;

use anyhow::{Context, Result, ensure};

use super::syntax::ArmSpec;
use crate::allocator;
use crate::environment::Environment;
use crate::library::Carried;

pub fn spec(wanted: &str) -> Result<ArmSpec> {
    let name = wanted.trim().to_ascii_lowercase();
    let switches: &[_] = match name.as_str() {
        "glibc" => &[("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")],
        // The option was renamed in mimalloc 2.1.
        "mimalloc" => &[("MIMALLOC_LARGE_OS_PAGES", "1"), ("MIMALLOC_ALLOW_LARGE_OS_PAGES", "1")],
        "jemalloc" => &[("MALLOC_CONF", "thp:always")],
        _ => &[],
    };
    let mut settings: Vec<_> = switches.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
    if name == "glibc" {
        ensure!(has_hugetlb_tunable(), "the peer glibc needs glibc 2.35 or later, which has glibc.malloc.hugetlb");
        // The user's other tunables apply to every arm.
        settings[0].1.extend(std::env::var("GLIBC_TUNABLES").map(|others| format!(":{others}")));
    } else {
        let path = match allocator::find(wanted.as_ref()) {
            Err(_) if name == "mimalloc" => Environment::inherit().carried(Carried::Mimalloc)?.plain_path(),
            found => found.context("--peer takes glibc, mimalloc, jemalloc or a path")?.path,
        };
        settings.push(("LD_PRELOAD".into(), path.to_string_lossy().into()));
    }
    Ok(ArmSpec { label: Some(if switches.is_empty() { wanted.into() } else { name }), settings, ..ArmSpec::default() })
}

#[allow(unsafe_code)]
fn has_hugetlb_tunable() -> bool {
    // SAFETY: glibc returns a static, terminated string.
    let version = unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) }.to_string_lossy();
    version.split('.').map_while(|part| part.parse::<u32>().ok()).ge([2, 35])
}
