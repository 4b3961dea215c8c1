//! Processes that change while they are followed, and many at once.

use std::fs;
use std::process::Stdio;

use crate::common::cgroup::Cgroup;
use crate::common::{self, MIB, stock, succeed};
use crate::{Running, attach, bytes, can_attach, eventually, follow, json, most_of, size_of_process, static_target};

#[test]
fn through_growth_and_exec_until_the_end() {
    if can_attach() {
        let (mut target, report) = (Running::target(&["spin"]), common::report_file());
        let follower = follow(&[&target.pid(), "--report", report.path().to_str().unwrap()]);
        for step in ["dense 32", "exec", "dense 64"] {
            target.take(step);
            eventually("it is huge", || target.huge() + 2 * MIB > target.size("Anonymous"));
        }
        target.finish();
        assert_eq!(bytes(&follower.result(), "/total/promoted_bytes"), 96 * MIB);
        let lines = fs::read_to_string(&report).unwrap();
        let ends = lines.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()["end"].clone());
        assert_eq!(ends.collect::<Vec<_>>(), ["exec", "exit"]);
    }
}

#[test]
fn memory_goes_huge_once_it_is_no_longer_shared() {
    if can_attach() {
        let mut target = Running::target(&["dense 32", "fork"]);
        let _follower = follow(&[&target.pid()]);
        assert_eq!(target.huge(), 0);
        target.take("reap");
        eventually("it is huge", || target.huge() == 32 * MIB);
        target.finish();
    }
}

#[test]
fn holes_return_their_memory_until_the_program_fills_them() {
    if let Some(cgroup) = can_attach().then(Cgroup::new).flatten() {
        let mut target = Running::start(&mut cgroup.containing(&stock(static_target()))).after(&["dense 128"]);
        let _follower = follow(&[&target.pid()]);
        eventually("it is huge", || target.huge() == 128 * MIB);
        target.take("holes");
        // A pass that finds this has seen the holes too.
        target.take("alternate 32");
        eventually("the new memory is huge", || target.huge() >= 16 * MIB);
        assert!(target.huge() == 16 * MIB && target.size("Anonymous") < 137 * MIB);
        assert!(cgroup.bytes(["usage_in_bytes", "current"]) < 141 * MIB);
        target.take("rewrite");
        eventually("all is huge", || target.huge() == 144 * MIB);
        target.finish();
    }
}

#[test]
fn a_signal_ends_it_with_a_result_and_leaves_the_target() {
    if can_attach() {
        let target = Running::target(&["dense 16"]);
        let follower = follow(&[&target.pid()]);
        eventually("it is huge", || target.huge() == 16 * MIB);
        succeed(stock("kill").args(["-INT", &follower.pid()]));
        assert_eq!(bytes(&follower.result(), "/total/after/huge_bytes"), 16 * MIB);
        target.finish();
    }
}

#[test]
fn target_that_is_killed_in_mid_pass() {
    if can_attach() {
        let target = Running::target(&["dense 256", "spin"]);
        let follower = follow(&[&target.pid()]);
        drop(target);
        assert_eq!(bytes(&follower.result(), "/total/processes"), 1);
    }
}

#[test]
fn tree_takes_in_a_later_child_among_200_idle_ones() {
    if can_attach() {
        let script = r#"exec 3<&0; for i in $(seq 200); do "$0" <&3 >/dev/null & done; echo ok; sleep 1
            "$0" 'dense 32' 'await 32' </dev/null"#;
        let mut shell = Running::start(stock("sh").args(["-c", script]).arg(static_target()));
        shell.line();
        let follower = follow(&["--tree", &shell.pid()]);
        assert_eq!([shell.line(), shell.line()], ["ok", "ok"]);
        shell.finish();
        assert!(bytes(&follower.result(), "/programs/target/processes") > 200);
    }
}

#[test]
fn cgroup_takes_in_its_subgroups_and_newcomers() {
    if can_attach() {
        let [first, second, outsider] = [(); 3].map(|()| Running::target(&["dense 16"]));
        let group = tempfile::tempdir().unwrap();
        fs::write(group.path().join("cgroup.procs"), first.pid() + "\n").unwrap();
        let _follower = follow(&["--cgroup", group.path().to_str().unwrap()]);
        fs::create_dir(group.path().join("below")).unwrap();
        fs::write(group.path().join("below/cgroup.procs"), second.pid() + "\n").unwrap();
        eventually("both are huge", || first.huge() + second.huge() == 32 * MIB);
        assert_eq!(outsider.huge(), 0);
    }
}

/// The unit's command, with its capabilities alone, for a service of another user.
#[test]
fn systemd_unit() {
    if !(can_attach() && common::have("setpriv")) {
        return;
    }
    let unit = include_str!("../../systemd/hugeshim-attach@.service").replace("%i", "some-name").replace("$$", "$");
    let setting = |name| unit.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let target = Running::start(stock("setpriv").arg("--reuid=65534").arg(static_target())).after(&["dense 16"]);
    fs::write(folder.path().join("cgroup.procs"), target.pid()).unwrap();
    fs::write(folder.path().join("mock"), "#!/bin/sh\n[ $5 = some-name.service ] && dirname $0").unwrap();
    common::install(folder.path().join("mock"), &folder.path().join("systemctl"));
    std::os::unix::fs::symlink(common::LAUNCHER, folder.path().join("hugeshim")).unwrap();
    let kept = setting("CapabilityBoundingSet=").replace("CAP_", ",+").replace(' ', "").to_lowercase();
    let mut service = stock("setpriv");
    service.args([&format!("--bounding-set=-all{kept}"), "sh", "-c", &format!("exec {}", setting("ExecStart="))]);
    let _service =
        Running::start(service.env("PATH", format!("{}:/usr/bin:/bin", folder.path().display())).stderr(Stdio::null()));
    eventually("it is huge", || target.huge() == 16 * MIB);
}

#[test]
fn by_name_and_by_a_list_of_ids() {
    if can_attach() {
        let (folder, name) = (tempfile::tempdir().unwrap(), format!("attach-test-{}-server", std::process::id()));
        common::install(static_target(), &folder.path().join(&name));
        let named = Running::start(&mut stock(folder.path().join(&name))).after(&["dense 8"]);
        let listed = [(); 2].map(|()| Running::target(&["dense 8"]));
        let list = format!(" {0}, {1}\r\n{0}", listed[0].pid(), listed[1].pid());
        let result = json(&mut attach(&["--once", "--name", &name.to_uppercase(), &list]));
        assert_eq!((bytes(&result, "/total/processes"), named.huge()), (3, 8 * MIB));
    }
}

#[test]
fn redis_while_it_serves_requests() {
    if !(can_attach() && common::have("redis-server") && common::have("redis-benchmark")) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let tool = |name: &str, arguments: &str| {
        let mut command = stock(name);
        command.current_dir(&folder).args(arguments.split(' '));
        command
    };
    let options = "--port 0 --unixsocket socket --logfile log --enable-debug-command yes --disable-thp no";
    let server = Running::start(&mut tool("redis-server", options));
    eventually("Redis answers", || tool("redis-cli", "-s socket ping").output().unwrap().status.success());
    succeed(&mut tool("redis-cli", "-s socket debug populate 300000 key 500"));
    let mut load = tool("redis-benchmark", "-s socket -c 2 -r 1000 -t set,get -l -q");
    let mut client = Running(load.stdout(Stdio::null()).spawn().unwrap());
    let _follower = follow(&[&server.pid()]);
    eventually("90% is huge", || server.huge() >= most_of(size_of_process(&server.pid(), "Anonymous") / MIB));
    assert!(client.0.try_wait().unwrap().is_none());
    assert!(common::stdout(&mut tool("redis-cli", "-s socket get key:299999")).starts_with("value:299999"));
}

#[test]
fn huge_pages_that_were_moved_and_hollowed_out_are_split() {
    if std::fs::File::open("/proc/kpageflags").is_err() {
        return crate::common::skip("reading page frames needs root");
    }
    if can_attach() {
        let mut target = Running::target(&["dense 32"]);
        let _attach = Running::start(&mut attach(&[&target.pid()]));
        // Attach has looked again by the time that it has promoted more.
        target = target.after(&["await 32", "move", "alternate 16", "await 40", "hollow", "await-split"]);
        assert_eq!(target.huge(), 8 * MIB);

        let target = Running::target(&["dense 32"]);
        let _attach = Running::start(&mut attach(&[&target.pid()]));
        assert!(target.after(&["await 32", "hollow", "await-split"]).size("Rss") < 5 * MIB, "it is below the floor");
    }
}
