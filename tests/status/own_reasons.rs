//! A live process's reasons, state and name are those of its report.

use std::fs;
use std::os::unix::process::CommandExt;

use super::*;

/// The status of a command as it waits, and the report that it then writes.
fn live_and_reported(command: &mut Command) -> (Value, Value) {
    let report = common::report_file();
    let status = look_at(command.env("HUGESHIM_REPORT", report.path()));
    (status, json(launcher().args(["report", "--json"]).arg(report.path())))
}

#[test]
fn they_match_the_report() {
    if !have_thp() {
        return;
    }
    let cases: [(_, &[_], &[_]); 11] = [
        ("cost", &[], &["map"]),
        ("density", &[], &["fill", "sparse"]),
        ("floor", &[("HUGESHIM_FLOOR", "1G")], &["fill"]),
        ("released", &[("HUGESHIM", "always")], &["give-back"]),
        ("program", &[], &["fill", "advise-small"]),
        ("layout", &[], &["scatter"]),
        ("stack", &[], &["deep"]),
        ("unseen", &[], &["map-unseen"]),
        ("part-off", &[("HUGESHIM_SHM", "off")], &["share"]),
        ("off", &[("HUGESHIM", "off")], &["fill"]),
        ("thp-disabled", &[], &["disable-thp", "fill"]),
    ];
    for (name, variables, arguments) in cases {
        let mut command = shimmed(steps(), "auto");
        // The watcher would go on working between the two readings.
        command.env("HUGESHIM_WATCH", "off").envs(variables.iter().copied());
        let (live, report) = live_and_reported(command.args(arguments).arg("retitle").arg0("/sbin/my server"));
        let bytes = |of: &Value| cause(&of["causes"], name)["max_bytes"].as_u64().unwrap();
        assert!(bytes(&live).abs_diff(bytes(&report)) < MIB && bytes(&live) > 4 * MIB, "{live:#}{report:#}");
        assert_eq!(names(&live["causes"])[0], names(&report["causes"])[0], "{live:#}{report:#}");
        assert_eq!([&live["programs"][0]["program"], &report["programs"][0]["program"]], ["my server"; 2]);
        assert_eq!(live["shim_seconds"].as_f64() > Some(0.0), report["shim_seconds"].as_f64() > Some(0.0));
    }
}

#[test]
fn a_title_is_not_taken_for_the_name_without_the_shim_either() {
    assert_eq!(look_at(stock(steps()).arg("retitle"))["tree"][0]["program"], "steps");
}

#[test]
fn the_process_is_never_woken() {
    let process = Waiting::start(shimmed(steps(), "auto").env("HUGESHIM_WATCH", "off").args(["fill", "wait"]));
    let read = |file| fs::read_to_string(format!("/proc/{}/{file}", process.pid())).unwrap();
    while !read("status").contains("S (sleeping)") {}
    let switches = || read("status").lines().filter(|line| line.contains("ctxt_switches")).collect::<String>();
    let before = switches();
    assert_eq!(json(&mut status_of(&process))["tree"][0]["state"], "active");
    assert_eq!(switches(), before);
}

#[test]
fn the_library_may_be_in_another_mount_namespace_and_deleted() {
    let folder = scratch();
    let (at, library) = (folder.path().display(), common::tested_library());
    let script = format!("LD_PRELOAD={at}/libhugeshim.so HUGESHIM=always exec \"$0\" retitle wait");
    let inside = wrapped("sh", &["-c", &script], &stock(steps()));
    let fill = format!("cp '{}' libhugeshim.so", library.display());
    if let Some(mut command) = with_fake_folder(&at.to_string(), &fill, &inside) {
        let process = Waiting::start(&mut command);
        fs::remove_file(format!("/proc/{}/root{at}/libhugeshim.so", process.pid())).unwrap();
        let found = &json(&mut status_of(&process))["tree"][0];
        assert_eq!([&found["program"], &found["policy"]], ["steps", "always"]);
    }
}

#[test]
fn another_release_is_judged_from_outside() {
    let folder = scratch();
    let library = library_of_another_release(folder.path());
    let look = |policy| look_at(shimmed(steps(), policy).env("LD_PRELOAD", &library).args(["advise-small", "map"]));
    let (on, off) = (look("auto"), look("off"));
    assert_eq!([&on["tree"][0]["state"], &off["tree"][0]["state"]], ["unknown", "off"]);
    assert_eq!(names(&on["causes"])[..2], ["other-release", "program"]);
}

#[test]
fn redis_is_named_and_judged_as_its_report_does() {
    if !common::have("redis-server") || !have_thp() {
        return;
    }
    for (policy, headline) in [("auto", "active, with policy auto"), ("off", "off")] {
        let (folder, report) = (tempfile::tempdir().unwrap(), common::report_file());
        let socket = folder.path().join("cache.sock");
        let mut server = shimmed("redis-server", policy);
        server.args(["--port", "0", "--save", "", "--disable-thp", "no", "--enable-debug-command", "yes"]);
        server.arg("--unixsocket").arg(&socket).current_dir(&folder).stdout(Stdio::null());
        let mut server = server.env("HUGESHIM_WATCH", "off").env("HUGESHIM_REPORT", report.path()).spawn().unwrap();
        let ask = |words: &[&str]| stock("redis-cli").arg("-s").arg(&socket).args(words).output().unwrap().status;
        while !ask(&["debug", "populate", "60000", "key", "1000"]).success() {
            assert!(server.try_wait().unwrap().is_none(), "Redis did not start");
        }
        let status = |flags: &[&str]| launcher().arg("status").arg(server.id().to_string()).args(flags).output();
        let (text, live) = (status(&[]).unwrap().stdout, status(&["--json"]).unwrap().stdout);
        ask(&["shutdown", "nosave"]);
        server.wait().unwrap();

        let (text, live) = (String::from_utf8(text).unwrap(), serde_json::from_slice::<Value>(&live).unwrap());
        assert!(text.starts_with(&format!("redis-server (PID {}): the shim is {headline}.", server.id())), "{text}");
        let report = json(launcher().args(["report", "--json"]).arg(report.path()));
        let main = |of: &Value| {
            of["causes"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|it| it["share"].as_f64() > Some(0.15))
                .map(|it| it["cause"].to_string())
                .collect::<Vec<_>>()
        };
        for (one, other) in [(&live, &report), (&report, &live)] {
            assert!(main(one).iter().all(|name| other["causes"].to_string().contains(name)), "{live:#}{report:#}");
        }
        assert!(!text.contains("own-allocator:"), "{text}");
    }
}

#[test]
fn redis_is_not_blamed_for_a_save_and_gets_its_huge_pages_back() {
    const SCRIPT: &str = r#"
        hugeshim redis-server --port 0 --unixsocket s --save '' --disable-thp no --enable-debug-command yes > log &
        ask() { redis-cli -s s "$@" >&2; }
        until ask debug populate 100000 key 1000; do sleep 0.1; done
        huge() { awk '/^AnonHugePages:/ { print $2 }' /proc/$!/smaps_rollup; }
        until (($(huge) > 64 << 10)); do sleep 0.1; done
        ask config set rdb-key-save-delay 100000 && ask bgsave
        for key in $(seq 0 100 99999); do echo "setrange key:$key 0 x"; done | ask --pipe
        hugeshim status --json $!
        kill -USR1 $(cat /proc/$!/task/$!/children)
        until (($(huge) > 64 << 10)); do sleep 0.1; done
    "#;
    if !common::have("redis-server") || !only_advice_brings_huge_pages() {
        return;
    }
    let user = User::with_package();
    let Some(mut shell) = in_pid_namespace(&user, SCRIPT) else { return };
    let main = &json(&mut shell)["causes"][0];
    assert!(main["cause"] == "forked" && main["remedy"].as_str().unwrap().starts_with("Wait"), "{main:#}");
}
