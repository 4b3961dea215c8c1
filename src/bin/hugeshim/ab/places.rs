//! `{tmp}` and `{port}`: the folder and the port that keep each arm apart from the others.

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use anyhow::{Context, Result};
use bstr::ByteSlice;
use tempfile::TempDir;

pub const TMP: &str = "{tmp}";
pub const PORT: &str = "{port}";
/// These are below the ports that Linux gives to outgoing connections, so no load can take another arm's.
const PORTS: Range<u16> = 20_000..32_000;

/// Dropping it removes every arm's files.
pub struct Places {
    pub folder: TempDir,
    given: usize,
    /// Those still to try, if the arms are servers.
    ports: Option<Range<u16>>,
}

#[derive(Debug)]
pub struct Place {
    pub folder: PathBuf,
    pub port: Option<u16>,
}

impl Places {
    pub fn new(with_ports: bool) -> Result<Self> {
        // `{tmp}` goes into shell commands as it is, where `rm -r {tmp}/out` must not fall apart at a space.
        let is_plain = |path: &str| !path.contains(|c: char| !c.is_alphanumeric() && !"/._-+".contains(c));
        let usual = std::path::absolute(std::env::temp_dir()).ok().filter(|it| it.to_str().is_some_and(is_plain));
        let folder = tempfile::Builder::new().prefix("hugeshim-ab-").tempdir_in(usual.unwrap_or("/tmp".into()));
        let ports = with_ports.then_some(fastrand::u16(PORTS)..u16::MAX);
        Ok(Self { folder: folder.context("cannot make a scratch folder")?, given: 0, ports })
    }

    pub fn add(&mut self) -> Result<Place> {
        // Paths of one length give every arm the same stack layout.
        let folder = self.folder.path().join(format!("{:02}", self.given));
        std::fs::create_dir(&folder).context("cannot make a scratch folder")?;
        self.given += 1;
        let is_taken =
            |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_err_and(|it| it.kind() == ErrorKind::AddrInUse);
        Ok(Place { folder, port: self.ports.as_mut().and_then(|ports| ports.find(|&port| !is_taken(port))) })
    }
}

impl Place {
    pub fn expand(&self, text: impl AsRef<OsStr>) -> OsString {
        let text = replace(text.as_ref(), TMP, self.folder.as_os_str());
        self.port.map(|port| replace(&text, PORT, port.to_string().as_ref())).unwrap_or(text)
    }
}

pub fn mentions(text: impl AsRef<OsStr>, mark: &str) -> bool {
    replace(text.as_ref(), mark, "".as_ref()) != text.as_ref()
}

/// After a `$`, the mark is a variable of the shell or of JavaScript, and stays.
fn replace(text: &OsStr, mark: &str, value: &OsStr) -> OsString {
    let variable = format!("${mark}");
    let parts = text.as_bytes().split_str(&variable).map(|part| part.replace(mark, value.as_bytes()));
    OsString::from_vec(bstr::join(&variable, parts))
}
