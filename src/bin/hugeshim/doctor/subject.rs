//! What one program allows.

use std::path::{Path, PathBuf};

use anyhow::Result;
use hugeshim::settings::Text as TextMode;
use serde::Serialize;

use super::probe::{self, Support};
use super::system::System;
use super::{follow, libraries};
use crate::cause::Cause;
use crate::host::elf::{Binary, Linkage, Text};
use crate::host::program;
use crate::host::variables::Variables;
use crate::text;

/// These map their memory through libc, so the shim serves it.
const SERVED_ALLOCATORS: [&str; 2] = ["jemalloc", "mimalloc"];
/// The launcher of every JVM program links it.
const JVM_LIBRARY: &str = "libjli.so";
const JVM_TIP: &str = "The JVM has its own flag, -XX:+UseTransparentHugePages, which can beat the shim: try it first. \
                       Risk: nothing bounds the unused memory that it adds.";

#[derive(Serialize)]
pub struct Subject {
    pub path: String,
    /// The script or front end that runs it.
    pub via: Option<String>,
    #[serde(flatten)]
    binary: Binary,
    set_id: bool,
    tip: Option<&'static str>,
    /// Its libraries whose text could fill a huge page.
    large_libraries: Vec<Library>,
    #[serde(skip)]
    pub blockers: Vec<Cause>,
    #[serde(skip)]
    pub limitations: Vec<Cause>,
}

#[derive(Serialize)]
struct Library {
    path: String,
    text: Text,
}

/// The program at `path`, then those that it runs.
pub fn examine_all(path: PathBuf, system: &System, variables: &Variables) -> Result<Vec<Subject>> {
    let (mut queue, mut subjects) = (vec![(path, None)], Vec::new());
    while let Some((named, via)) = queue.get(subjects.len()).cloned() {
        let (path, script) = resolve(&named)?;
        let via = if path == named { via } else { Some(named) };
        let mut subject = Subject::examine(&path, via.as_deref(), system, variables)?;
        subject.limitations.extend(script.map(|script| Cause::named("script").with(script.to_string_lossy())));
        subjects.push(subject);
        for worker in follow::workers(&path) {
            if !queue.iter().any(|(known, _)| follow::same_file(known, &worker)) {
                queue.push((worker, Some(path.clone())));
            }
        }
    }
    Ok(subjects)
}

/// The program behind any scripts, and the shell script that it runs, if that is where the trail ends.
fn resolve(named: &Path) -> Result<(PathBuf, Option<PathBuf>)> {
    let mut chain = program::through_scripts(named)?;
    if let Some(managed) = chain.iter().rev().skip(1).find_map(|script| follow::managed(script)) {
        chain = program::through_scripts(&managed)?;
    }
    let path = chain.pop().unwrap_or_default();
    let script = chain.pop().filter(|_| follow::is_shell(&path));
    Ok((path, script))
}

impl Subject {
    fn examine(path: &Path, via: Option<&Path>, system: &System, variables: &Variables) -> Result<Self> {
        let huge = system.host.thp.huge_page_bytes;
        let (mut binary, set_id) = (Binary::inspect(path, huge)?, program::is_set_id(path));
        let mut blockers = program::obstacles(&binary);
        let mut libraries = if blockers.is_empty() { libraries::of(path, &binary, huge) } else { Vec::new() };
        // The loader takes malloc from the first library that has one.
        if let Some((_, library)) = libraries.iter().find(|(_, library)| library.exports_malloc) {
            binary.allocator = binary.allocator.or(library.allocator);
        }
        libraries.retain(|(_, library)| library.text.collapsible_bytes > 0 || library.text.misaligned);

        blockers.extend(set_id.then(|| Cause::named("set-id")));
        blockers.extend(binary.sanitizer.map(|_| Cause::named("sanitizer")));
        blockers.extend(variables.skips(path.as_os_str()).filter(|_| binary.linkage != Linkage::Library));
        let about = |cause: Cause, file: &Path| cause.with(file.file_name().unwrap_or_default().to_string_lossy());
        let mut limitations = Vec::new();
        if blockers.is_empty() {
            let may_hide = binary.allocator.is_some_and(|name| !SERVED_ALLOCATORS.contains(&name));
            let checks = [(may_hide, "own-allocator"), (binary.go, "go-runtime")];
            limitations.extend(checks.iter().filter(|check| check.0).map(|check| about(Cause::named(check.1), path)));
            if variables.settings().0.text == TextMode::Shared {
                let files =
                    [(path, binary.text)].into_iter().chain(libraries.iter().map(|(path, l)| (&**path, l.text)));
                limitations
                    .extend(files.filter_map(|(path, text)| Some(about(text_problem(path, text, system)?, path))));
            }
        }
        let shown = |path: &Path| path.to_string_lossy().into_owned();
        Ok(Self {
            path: shown(path),
            via: via.map(shown),
            tip: binary.needed.iter().any(|name| name == JVM_LIBRARY).then_some(JVM_TIP),
            binary,
            set_id,
            large_libraries: libraries.iter().map(|(path, l)| Library { path: shown(path), text: l.text }).collect(),
            blockers: blockers.into_iter().map(|cause| about(cause, path)).collect(),
            limitations,
        })
    }

    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let Binary { bits, linkage, allocator, sanitizer, .. } = self.binary;
        let linked = match linkage {
            Linkage::Glibc => "glibc",
            Linkage::Musl => "musl",
            Linkage::OtherLibc => "an unknown C library",
            Linkage::Static => "static",
            Linkage::Library => "a shared library",
        };
        let malloc = sanitizer.or(allocator).map(|name| format!(", malloc from {name}")).unwrap_or_default();
        let build = format!("{bits}-bit, {linked}{}{malloc}", if self.set_id { ", set-id" } else { "" });
        let library = |Library { path, text }: &Library| {
            ("library", format!("{}: {}", path.rsplit('/').next().unwrap_or(path), describe(*text)))
        };
        [("build", build), ("text", describe(self.binary.text))]
            .into_iter()
            .chain(self.large_libraries.iter().map(library))
            .chain(self.tip.map(|tip| ("tip", tip.into())))
            .collect()
    }
}

fn text_problem(path: &Path, text: Text, system: &System) -> Option<Cause> {
    if text.misaligned {
        return Some(Cause::named("misaligned"));
    }
    // This file may be on another file system than the one that the host's probe tried.
    let worth_trying = text.collapsible_bytes > 0 && system.collapse.file == Support::Works;
    let refused =
        worth_trying && probe::collapse_file(path, system.host.thp.huge_page_bytes as usize) == Support::Unsupported;
    refused.then(|| Cause::named("unsupported"))
}

fn describe(Text { bytes, collapsible_bytes, misaligned }: Text) -> String {
    match (text::size(bytes), collapsible_bytes) {
        (size, 0) if misaligned => format!("{size}, not aligned for huge pages"),
        (size, 0) => format!("{size}, which fills no whole huge page"),
        (size, _) => format!("{size}, of which {} is aligned for huge pages", text::size(collapsible_bytes)),
    }
}
