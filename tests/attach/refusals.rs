//! What cannot be attached to gets a message with the remedy, and is left as it was.

use std::process::Command;

use crate::common::{self, LAUNCHER, MIB, launcher, stock, succeed};
use crate::{Running, attach, can_attach, eventually, with_failing, with_file};

#[track_caller]
fn assert_refused(command: &mut Command, words: &str) {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(2) && said.contains(words), "{command:?}: {}\n{said}", output.status);
}

fn without_rights() -> Command {
    let mut command = stock("setpriv");
    command.args(["--bounding-set=-sys_nice", "--inh-caps=-sys_nice", LAUNCHER]);
    command
}

#[test]
fn bad_arguments() {
    assert_refused(&mut attach(&[]), "PID");
    assert_refused(&mut attach(&["redis"]), "--name");
    assert_refused(&mut attach(&["0"]), "process ID");
    assert_refused(&mut attach(&["--cgroup", "/no/such.service"]), "there is no cgroup");
    assert_refused(&mut attach(&["--cgroup", ""]), "there is no cgroup");
    assert_refused(launcher().args(["env", "--attach"]), "hugeshim attach");
}

#[test]
fn what_is_not_a_live_process() {
    if !can_attach() {
        return;
    }
    let beyond_every_id = "99999999";
    assert_refused(&mut attach(&[beyond_every_id]), "there is no process 99999999");
    let mut target = Running::target(&["dense 8", "thread"]);
    let threads = std::fs::read_dir(format!("/proc/{}/task", target.pid())).unwrap();
    let thread = threads.map(|it| it.unwrap().file_name().into_string().unwrap()).find(|id| *id != target.pid());
    assert_refused(&mut attach(&[&thread.unwrap()]), &format!("its process, {}", target.pid()));

    let partly = attach(&["--once", beyond_every_id, &target.pid()]).output().unwrap();
    assert_eq!((partly.status.code(), target.huge()), (Some(1), 8 * MIB));

    target.take("end-main");
    let stat = format!("/proc/{}/stat", target.pid());
    eventually("its main thread has ended", || std::fs::read_to_string(&stat).unwrap().contains(") Z "));
    assert_refused(&mut attach(&[&target.pid()]), "main thread");
}

#[test]
fn missing_rights() {
    if can_attach() && common::have("setpriv") {
        let target = Running::target(&["dense 8"]);
        assert_refused(without_rights().args(["attach", &target.pid()]), "CAP_SYS_NICE");
        assert_refused(without_rights().args(["ab", "--attach", "true"]), "CAP_SYS_NICE");
        assert!(common::stdout(without_rights().args(["attach", "--dry-run", &target.pid()])).contains("8.0 MiB"));
        assert!(common::stdout(without_rights().arg("doctor").arg(crate::static_target())).contains("Stops --attach"));
        let run = succeed(without_rights().args(["--attach", "echo", "ran"]));
        assert!(run.stdout == b"ran\n" && String::from_utf8_lossy(&run.stderr).contains("CAP_SYS_NICE"));
        assert_eq!(target.huge(), 0);
    }
}

#[test]
fn old_kernel() {
    if can_attach() {
        let target = Running::target(&["dense 8"]);
        let calls = [(libc::SYS_pidfd_open, libc::ENOSYS), (libc::SYS_process_madvise, libc::EINVAL)];
        for (call, errno) in calls {
            assert_refused(with_failing(call, errno).args(["attach", &target.pid()]), "Linux 6.1");
        }
    }
}

#[test]
fn host_whose_mode_is_never() {
    let never = || with_file("/sys/kernel/mm/transparent_hugepage/enabled", "always madvise [never]\n");
    let Some(mut launcher) = can_attach().then(never).flatten() else { return };
    let target = Running::target(&["dense 8"]);
    assert_refused(launcher.args(["attach", &target.pid()]), "thp-never");
    assert_eq!(target.huge(), 0);
}
