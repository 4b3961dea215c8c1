//! `hugeshim status` on live processes.

#[path = "../common/mod.rs"]
mod common;
#[path = "../explain/mod.rs"]
mod explain;
mod own_reasons;
mod prometheus;
mod switch;
mod watch;

use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use common::manual::User;
use common::{MIB, compile, have_thp, launcher, shimmed, stock};
use explain::*;
use serde_json::Value;

fn status_of(process: &Waiting) -> Command {
    let mut command = launcher();
    command.args(["status", "--json", &process.pid()]);
    command
}

fn look_at(command: &mut Command) -> Value {
    json(&mut status_of(&Waiting::start(command.arg("wait"))))
}

/// In a PID namespace, no other Redis can match a name, and the script's own cannot outlive it.
fn in_pid_namespace(user: &User, script: &str) -> Option<Command> {
    let isolated = |script: &str| {
        let flags = ["-sKILL", "180", "unshare", "-Urp", "--kill-child", "--mount-proc"];
        let mut command = wrapped("timeout", &flags, &user.shell(script));
        command.current_dir(user.folder());
        command
    };
    if !isolated("true").status().unwrap().success() {
        common::skip("cannot make a PID namespace");
        return None;
    }
    Some(isolated(script))
}

#[test]
fn it_measures_a_process_without_the_shim() {
    if !have_thp() {
        return;
    }
    let process = Waiting::start(stock(steps()).args(["advise-huge", "advise-small", "share", "fill", "wait"]));
    let status = json(&mut status_of(&process));
    let rollup = std::fs::read_to_string(format!("/proc/{}/smaps_rollup", process.pid())).unwrap();
    let huge_kib: u64 =
        rollup.split("AnonHugePages:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    // khugepaged may add a few huge pages between the two readings.
    assert!(status["tree"][0]["huge_bytes"].as_u64().unwrap().abs_diff(huge_kib << 10) <= 16 * MIB, "{status:#}");
    assert!(status["coverage"].as_f64().unwrap() > 0.1, "{status:#}");
    assert_eq!(status["kinds"]["shm"]["bytes"], 32 * MIB);
    assert!(status["kinds"]["heap"]["bytes"].as_u64().unwrap() > 30 * MIB);
    assert_eq!(status["tree"][0]["shim_loaded"], false);
    assert_eq!(names(&status["causes"]), ["not-loaded", "program"]);
}

#[test]
fn it_says_why_a_loaded_shim_does_little() {
    if !have_thp() {
        return;
    }
    let cases: [(_, _, &[_]); 7] = [
        ("off", ("HUGESHIM", "OFF"), &[]),
        ("skipped", ("HUGESHIM_SKIP", "steps"), &[]),
        ("floor", ("HUGESHIM", "auto"), &[]),
        ("bad-setting", ("HUGESHIM_HAEP", "on"), &[]),
        ("thp-disabled", ("HUGESHIM", "auto"), &["disable-thp"]),
        ("seccomp", ("HUGESHIM", "auto"), &["kill-on-collapse"]),
        ("program", ("HUGESHIM", "always"), &["advise-small"]),
    ];
    for (name, (variable, value), arguments) in cases {
        let status = look_at(shimmed(steps(), "auto").env(variable, value).args(arguments).stderr(Stdio::null()));
        assert_eq!(status["tree"][0]["shim_loaded"], true);
        cause(&status["causes"], name);
    }
    cause(&look_at(shimmed(compile("explain/own_malloc"), "auto").arg("fill"))["causes"], "own-allocator");
    if let Some(program) = steps_built("cc", &["-fsanitize=address"]) {
        cause(&look_at(launcher().args(["run", "--"]).arg(program))["causes"], "sanitizer");
    }
}

#[test]
fn it_says_why_the_shim_is_not_loaded() {
    let folder = scratch();
    for (name, program) in
        unreachable_builds().into_iter().chain(set_id_steps(folder.path()).map(|path| ("set-id", path)))
    {
        let status = look_at(launcher().args(["run", "--"]).arg(program));
        assert_eq!(status["tree"][0]["shim_loaded"], false, "{name}");
        cause(&status["causes"], name);
    }
    let mistyped = look_at(stock(steps()).env("LD_PRELOAD", "/usr/lib/libhugshim.so").stderr(Stdio::null()));
    assert_eq!(cause(&mistyped["causes"], "preload-failed")["detail"], "/usr/lib/libhugshim.so");
}

#[test]
fn it_names_a_host_without_huge_pages() {
    for (name, files) in HOSTS_WITHOUT_THP {
        // Both run in one namespace, since a process outside it could not be inspected.
        let of_itself = wrapped("sh", &["-c", "\"$0\" status --json $$; true"], &launcher());
        if let Some(mut command) = with_fake_folder(THP_FOLDER, files, &of_itself) {
            cause(&json(&mut command)["causes"], name);
        }
    }
}

#[test]
fn a_tree_is_grouped_by_program() {
    let process = Waiting::after_lines(4, stock(steps()).args(["fork", "fork", "wait"]));
    assert_eq!(json(&mut status_of(&process))["processes"], 1);
    let status = json(status_of(&process).arg("--tree"));
    assert_eq!((&status["programs"][0]["processes"], status["tree"].as_array().unwrap().len()), (&4.into(), 4));
    assert!(stdout(launcher().args(["status", "--tree", &process.pid()])).contains("loaded in 0 of 4 processes"));
}

#[test]
fn a_process_lives_on_after_its_main_thread() {
    let process = Waiting::start(shimmed(steps(), "auto").args(["end-main-thread", "fill", "wait"]));
    let found = &json(&mut status_of(&process))["tree"][0];
    assert_eq!((found["pid"].to_string(), &found["shim_loaded"]), (process.pid(), &true.into()));
    assert!(found["anon_bytes"].as_u64().unwrap() > 30 * MIB && found["program"] == "steps", "{found:#}");
}

#[test]
fn odd_bytes_in_a_name_or_path_stay_text() {
    use std::os::unix::ffi::OsStrExt;
    let folder = scratch();
    let path = folder.path().join(std::ffi::OsStr::from_bytes(b"x\xff\x1b[2J\ny"));
    install(steps(), &path);
    let process = Waiting::start(stock(&path).args(["odd-name", "wait"]));
    let text = stdout(launcher().args(["status", &process.pid()]));
    assert!(text.starts_with("x\u{fffd}\\u{1b}[2J\\ny (PID") && !text.contains('\x1b'), "{text}");
}

#[test]
fn it_takes_several_ids_a_name_or_a_cgroup() {
    use std::os::unix::process::CommandExt;
    let name = format!("worker-{}", std::process::id());
    let [one, two, other] = [&name, &name, "other"].map(|name| Waiting::start(stock(steps()).arg0(name).arg("wait")));
    let cgroup = scratch();
    std::fs::write(cgroup.path().join("cgroup.procs"), format!("{}\n{}\n", two.pid(), other.pid())).unwrap();
    let found = |arguments: &[&str]| {
        let status = json(launcher().args(["status", "--json"]).args(arguments).stderr(Stdio::null()));
        status["tree"].as_array().unwrap().iter().map(|it| it["pid"].to_string()).collect::<BTreeSet<_>>()
    };
    assert_eq!(found(&[&other.pid(), &one.pid(), &one.pid(), "2147483647"]), [one.pid(), other.pid()].into());
    assert_eq!(found(&["--name", &name]), [one.pid(), two.pid()].into());
    assert_eq!(found(&["--cgroup", cgroup.path().to_str().unwrap()]), [two.pid(), other.pid()].into());
}

#[test]
fn a_missing_process_is_refused() {
    assert!(refusal(launcher().args(["status", " 2147483647"])).contains("there is no process 2147483647"));
    assert!(refusal(launcher().args(["status", "redis"])).contains("--name"));
    assert!(refusal(launcher().args(["status", "--name", "no-such-program"])).contains("no process matches"));
    assert!(refusal(launcher().args(["status", "1", "--watch", "--interval", "nan"])).contains("number of seconds"));
}
