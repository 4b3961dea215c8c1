//! `--prometheus`, checked by the real promtool, and the manual's commands for an operator.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use common::manual::blocks;
use common::succeed;

use super::*;

/// scripts/fetch-promtool puts it under target/, unless it is on the PATH.
fn promtool() -> Option<PathBuf> {
    let fetched = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/tools/promtool");
    if fetched.exists() { Some(fetched) } else { common::have("promtool").then(|| "promtool".into()) }
}

fn checked(file: &Path) -> String {
    if let Some(promtool) = promtool() {
        succeed(stock(promtool).args(["check", "metrics"]).stdin(File::open(file).unwrap()));
    }
    fs::read_to_string(file).unwrap()
}

fn values(metrics: &str, name: &str) -> Vec<u64> {
    let samples = metrics.lines().filter(|line| line.starts_with(&format!("hugeshim_{name}{{")));
    samples.map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).collect()
}

#[test]
fn metrics_are_valid_whatever_the_names_and_add_up() {
    let name = "a\"} 1\n\\\u{1b}é";
    let odd = Waiting::start(shimmed(steps(), "always").arg0(name).args(["fill", "map-unseen", "wait"]));
    let plain = Waiting::start(stock(steps()).args(["advise-small", "wait"]));
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, stdout(launcher().args(["status", "--prometheus", &odd.pid(), &plain.pid()]))).unwrap();
    let metrics = checked(file.path());
    assert!(metrics.contains(r#"program="a\"} 1\\n\\\\u{1b}é""#) && metrics.contains(r#"state="not-loaded""#));
    assert_eq!((values(&metrics, "processes"), values(&metrics, "info")), (vec![2], vec![1, 1]));
    let series: Vec<_> = metrics.lines().map(|line| line.rsplit_once(' ').unwrap().0).collect();
    assert_eq!(series.iter().collect::<std::collections::HashSet<_>>().len(), series.len(), "{metrics}");
    if have_thp() {
        let own: String = metrics.split_inclusive('\n').filter(|line| line.contains("program=\"a")).collect();
        let sum = |name| values(&own, name).iter().sum::<u64>();
        let small = sum("resident_bytes") - sum("resident_huge_bytes");
        assert!(sum("anonymous_huge_bytes") > 16 * MIB && sum("missed_bytes").abs_diff(small) < 2 * MIB, "{own}");
    }
}

#[test]
fn what_the_shim_added_leaves_out_the_programs_own_huge_pages() {
    if !only_advice_brings_huge_pages() {
        return;
    }
    let process = Waiting::start(shimmed(steps(), "auto").args(["advise-huge", "map", "await-watcher", "wait"]));
    let metrics = stdout(launcher().args(["status", "--prometheus", &process.pid()]));
    let [all, added, saved] =
        ["anonymous_huge_bytes", "added_huge_bytes", "saved_faults_total"].map(|name| values(&metrics, name)[0]);
    assert!((16 * MIB..=32 * MIB).contains(&added) && all - added >= 28 * MIB, "{metrics}");
    assert!(saved > 0 && saved < added / 4096 && metrics.contains("\nhugeshim_wasted_seconds_total{"), "{metrics}");
    let text = stdout(launcher().args(["status", &process.pid()]));
    assert!(text.contains("The shim added ") && text.contains("bought nothing"), "{text}");

    let plain = Waiting::start(stock(steps()).args(["advise-huge", "wait"]));
    let metrics = stdout(launcher().args(["status", "--prometheus", &plain.pid()]));
    assert!(values(&metrics, "added_huge_bytes").is_empty(), "{metrics}");
}

#[test]
fn a_file_is_replaced_whole_and_never_goes_stale() {
    let (folder, process) = (scratch(), Waiting::start(stock(steps()).arg("wait")));
    let (file, pid) = (folder.path().join("a.prom"), process.pid());
    fs::write(&file, "old").unwrap();
    let mut reader = File::open(&file).unwrap();
    let export = |to: &str| {
        let mut command = launcher();
        command.args(["status", "--prometheus", "--output", to, &pid]).current_dir(&folder);
        wrapped("sh", &["-c", "umask 077; cd \"$0\"; exec \"$@\"", folder.path().to_str().unwrap()], &command)
    };
    assert_eq!(stdout(&mut export("a.prom")), "");
    let mut seen = String::new();
    reader.read_to_string(&mut seen).unwrap();
    assert_eq!((seen.as_str(), values(&checked(&file), "processes")), ("old", vec![1]));
    assert_eq!((file.metadata().unwrap().mode() & 0o777, fs::read_dir(&folder).unwrap().count()), (0o644, 1));

    symlink("a.prom", folder.path().join("link")).unwrap();
    assert!(refusal(&mut export("link")).contains("not a regular file"));
    assert!(refusal(&mut export("none/a.prom")).contains("cannot write none/a.prom"));
    assert!(refusal(launcher().args(["status", "--prometheus", "--watch", &pid])).contains("--output"));
    drop(process);
    assert!(refusal(&mut export("a.prom")).contains("there is no process"));
    assert_eq!(values(&checked(&file), "processes"), [0]);
}

#[test]
fn an_exporter_follows_a_service_through_a_restart() {
    let folder = scratch();
    let (file, name) = (folder.path().join("a.prom"), format!("service-{}", std::process::id()));
    let mut exporter = launcher();
    exporter.args(["status", "--name", &name, "--watch", "--interval", "0.02", "--prometheus", "--output"]).arg(&file);
    let mut exporter = exporter.spawn().unwrap();
    let reaches = |count| {
        (0..3000).any(|_| {
            std::thread::sleep(std::time::Duration::from_millis(10));
            values(&fs::read_to_string(&file).unwrap_or_default(), "processes") == [count]
        })
    };
    let with_service = || (Waiting::start(stock(steps()).arg0(&name).arg("wait")), reaches(1)).1;
    let seen = [reaches(0), with_service(), reaches(0), with_service()];
    exporter.kill().unwrap();
    exporter.wait().unwrap();
    assert_eq!(seen, [true; 4]);
}

#[test]
fn an_operator_watches_a_service_by_the_manual() {
    if !common::have("redis-server") || !have_thp() {
        return;
    }
    let user = User::with_package();
    let script = blocks("docs/explain.md", "Watching a service", "sh").concat();
    let Some(mut shell) = in_pid_namespace(&user, &script) else { return };
    let text = stdout(&mut shell);
    assert!(text.contains("redis-server (PID ") && text.contains("the shim is active"), "{text}");
    assert_eq!(text.lines().filter(|line| line.find(':') == Some(2) && line.contains("redis-server")).count(), 2);
    let metrics = checked(&user.folder().join("redis.prom"));
    let manual = include_str!("../../docs/explain.md").split(|c: char| !c.is_ascii_lowercase() && c != '_');
    for name in manual.filter(|word| word.starts_with("hugeshim_")) {
        assert!(metrics.contains(&format!("\n{name}{{")), "{name}");
    }
    assert!(values(&metrics, "anonymous_bytes")[0] > 30 * MIB && metrics.contains("state=\"active\""), "{metrics}");
}
