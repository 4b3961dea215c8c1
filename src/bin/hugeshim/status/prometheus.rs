//! `--prometheus`: the text format, as node_exporter's textfile collector takes it, and so without timestamps.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::snapshot::Snapshot;
use super::survey::Status;
use crate::text;

/// node_exporter runs as a user of its own.
const MODE: u32 = 0o644;

/// The labels that tell apart one process's series, and the value.
type Series<'a> = (Vec<(&'static str, &'a str)>, f64);
type Read = fn(&Snapshot) -> Vec<Series>;

fn one(value: f64) -> Vec<Series<'static>> {
    known(Some(value))
}

/// A figure that cannot be read has no series, since 0 would silence an alert or raise one.
fn known(value: Option<f64>) -> Vec<Series<'static>> {
    value.map(|value| (Vec::new(), value)).into_iter().collect()
}

const OF_A_PROCESS: &[(&str, &str, Read)] = &[
    ("info", "The shim's state and policy in the process. The value is 1.", |it| {
        vec![(vec![("state", &it.state), ("policy", it.policy.unwrap_or_default())], 1.0)]
    }),
    ("anonymous_bytes", "Anonymous memory.", |it| one(it.anon_bytes as f64)),
    ("anonymous_huge_bytes", "Anonymous memory on huge pages.", |it| one(it.huge_bytes as f64)),
    ("added_huge_bytes", "Memory that is on huge pages because of the shim.", |it| {
        known(it.effect.map(|effect| effect.added_huge_bytes as f64))
    }),
    ("saved_faults_total", "Page faults that the shim's huge pages have made needless.", |it| {
        known(it.effect.map(|effect| effect.saved_faults as f64))
    }),
    ("wasted_seconds_total", "CPU time that the shim has caused and that bought nothing.", |it| {
        known(it.effect.map(|effect| effect.wasted_seconds))
    }),
    ("resident_bytes", "Resident memory of each kind.", |it| {
        it.kinds.iter().map(|(kind, usage)| (vec![("kind", kind.as_str())], usage.bytes as f64)).collect()
    }),
    ("resident_huge_bytes", "Resident memory of each kind on huge pages.", |it| {
        it.kinds.iter().map(|(kind, usage)| (vec![("kind", kind.as_str())], usage.huge_bytes as f64)).collect()
    }),
    ("missed_bytes", "Resident memory on small pages, by cause.", |it| {
        let measured = it.causes.iter().filter(|found| found.bytes > 0);
        measured.map(|found| (vec![("cause", found.cause.cause.as_str())], found.bytes as f64)).collect()
    }),
    ("cpu_seconds_total", "CPU time of the process.", |it| one(it.cpu_seconds)),
    ("shim_seconds_total", "CPU time in the shim, with the faults it took for the program.", |it| one(it.shim_seconds)),
    ("minor_faults_total", "Page faults that needed no disk.", |it| one(it.minor_faults as f64)),
    ("major_faults_total", "Page faults that needed the disk.", |it| one(it.major_faults as f64)),
];

/// Every series carries `selection`, since the collector refuses one that two files share.
pub fn render(status: &Status, selection: &str) -> String {
    let mut out = String::new();
    let counts = [
        ("processes", "Processes that were read.", status.tree.len()),
        ("unreadable_processes", "Processes that may not be inspected.", status.unreadable.len()),
    ];
    for (name, help, count) in counts {
        out += &(heading(name, help) + &sample(name, &[("selection", selection)], count as f64));
    }
    for (name, help, read) in OF_A_PROCESS.iter().filter(|_| !status.tree.is_empty()) {
        out += &heading(name, help);
        for process in &status.tree {
            let pid = process.pid.to_string();
            let common = [("selection", selection), ("program", &process.program), ("pid", &pid)];
            out.extend(read(process).iter().map(|(own, value)| sample(name, &[&common[..], own].concat(), *value)));
        }
    }
    out
}

fn heading(name: &str, help: &str) -> String {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    format!("# HELP hugeshim_{name} {help}\n# TYPE hugeshim_{name} {kind}\n")
}

fn sample(name: &str, labels: &[(&str, &str)], value: f64) -> String {
    // The format has no escape for other control characters, and the output may go to a terminal.
    let quoted = |text: &str| text::printable(text).replace('\\', r"\\").replace('"', "\\\"");
    let labels: Vec<_> = labels.iter().map(|(label, text)| format!("{label}=\"{}\"", quoted(text))).collect();
    format!("hugeshim_{name}{{{}}} {value}\n", labels.join(","))
}

/// The collector sees the old file or the new one. It ignores the temporary one, whose name does not end in `.prom`.
pub fn replace(path: &Path, metrics: &str) -> Result<()> {
    let write = || {
        let is_plain = path.symlink_metadata().map_or(true, |file| file.is_file());
        ensure!(is_plain, "it is not a regular file, and would be replaced by one");
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.as_file().set_permissions(Permissions::from_mode(MODE))?;
        file.write_all(metrics.as_bytes())?;
        Ok(file.persist(path).map(drop)?)
    };
    write().with_context(|| format!("cannot write {}", text::path(path)))
}
