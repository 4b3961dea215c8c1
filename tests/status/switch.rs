//! `hugeshim off` and `hugeshim on`.

use std::io::Write;

use common::manual::{User, blocks};

use super::*;

/// Run by the test's shell between the manual's commands. `note` prints Redis's huge and advised KiB, from smaps.
const REDIS_TOOLS: &str = r#"
pid=$(pidof redis-server)
grow() { for _ in $(seq 60000); do echo "setrange $1:$((n += 1)) 999 x"; done | redis-cli -s redis.sock --pipe; }
note() {
    awk '/^Size:/ { size = $2 } /^AnonHugePages:/ { huge += $2 } /^VmFlags:.* hg/ { advised += size }
         END { print "smaps", huge + 0, advised + 0 }' /proc/$pid/smaps
}
"#;

fn switch(to: &str, arguments: &[&str]) -> Command {
    let mut command = launcher();
    command.arg(to).args(arguments);
    command
}

fn huge_bytes(process: &Waiting) -> u64 {
    let rollup = std::fs::read_to_string(format!("/proc/{}/smaps_rollup", process.pid())).unwrap();
    rollup.split("AnonHugePages:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<u64>().unwrap() << 10
}

/// Lets it take the steps up to its next `wait`.
fn resume(process: &mut Waiting) {
    process.child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    std::io::Read::read_exact(process.child.stdout.as_mut().unwrap(), &mut [0; b"ready\n".len()]).unwrap();
}

#[test]
fn an_operator_switches_redis_off_and_on_by_the_manual() {
    if !common::have("redis-server") || !only_advice_brings_huge_pages() {
        return;
    }
    let user = User::with_package();
    let start = blocks("docs/explain.md", "Watching a service", "sh").concat();
    let [off, on] = &blocks("docs/explain.md", "Switching it off and on", "sh")[..] else { panic!("two blocks") };
    let script = format!(
        "{start}{REDIS_TOOLS}note\n{off}grow a; note; grow b; note; hugeshim status $pid\n{on}grow c; grow d; note"
    );
    let Some(mut shell) = in_pid_namespace(&user, &script) else { return };
    let text = stdout(&mut shell);
    let kib = |line: &str| line.split(' ').map(|word| word.parse::<u64>().unwrap()).collect::<Vec<_>>();
    let notes: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("smaps ")).map(kib).collect();
    let [before, off, still_off, on] = &notes[..] else { panic!("{text}") };
    assert!(before[0] > 0 && before[1] > 0, "{text}");
    assert!(off[1] == 0 && still_off[1] == 0 && still_off[0] <= off[0], "{text}");
    assert!(on[0] > still_off[0] + (32 << 10) && on[1] > 0, "{text}");
    assert!(text.contains("the shim is off.\n") && text.contains("hugeshim on PID"), "{text}");
}

#[test]
fn an_idle_process_is_said_to_keep_its_advice_and_gives_it_up_when_it_next_maps() {
    if !only_advice_brings_huge_pages() {
        return;
    }
    let mut command = shimmed(steps(), "always");
    let mut process =
        Waiting::start(command.env("HUGESHIM_WATCH", "off").args(["reserve", "wait", "map", "wait", "map", "wait"]));
    let said = stdout(&mut switch("off", &[&process.pid()]));
    assert!(said.contains("when the program next maps") && said.contains("up to 32.0 MiB"), "{said}");
    resume(&mut process);
    assert!(stdout(&mut switch("off", &[&process.pid()])).contains("the shim is off."));
    assert_eq!(huge_bytes(&process), 0);
    stdout(&mut switch("on", &[&process.pid()]));
    resume(&mut process);
    assert!(huge_bytes(&process) >= 28 * MIB);
}

#[test]
fn a_tree_is_switched_whole_and_only_when_asked() {
    if !have_thp() {
        return;
    }
    let process = Waiting::after_lines(4, shimmed(steps(), "auto").args(["fork", "fork", "wait"]));
    let count_off = || {
        let status = json(status_of(&process).arg("--tree"));
        status["tree"].as_array().unwrap().iter().filter(|it| it["state"] == "off").count()
    };
    for (to, flags, off) in [("off", &[][..], 1), ("off", &["--tree"], 4), ("on", &["--tree"], 0)] {
        stdout(switch(to, &[&process.pid()]).args(flags));
        assert_eq!(count_off(), off);
    }
}

#[test]
fn what_cannot_be_switched_says_why() {
    let (folder, waiting) = (scratch(), |command: &mut Command| Waiting::start(command.arg("wait")));
    let other = library_of_another_release(folder.path());
    let cases = [
        (waiting(&mut stock(steps())), "without the shim"),
        (waiting(&mut shimmed(steps(), "off")), "only a restart"),
        (waiting(shimmed(steps(), "auto").env("LD_PRELOAD", other)), "another release"),
    ];
    let able = waiting(&mut shimmed(steps(), "auto"));
    for (process, words) in &cases {
        assert!(refusal(&mut switch("on", &[&process.pid()])).contains(words), "{words}");
        assert_eq!(switch("on", &[&process.pid(), &able.pid()]).output().unwrap().status.code(), Some(1));
    }
    assert!(refusal(&mut switch("off", &["2147483647"])).contains("there is no process"));
}

#[test]
fn without_the_right_it_says_what_is_needed() {
    if !common::is_root() {
        return common::skip("only root can start another user's process");
    } else if !common::have("setpriv") || !have_thp() {
        return;
    }
    let process = Waiting::start(shimmed(steps(), "auto").args(["be-nobody", "wait"]));
    let without = ["--bounding-set=-sys_ptrace,-dac_override", "--inh-caps=-all"];
    assert!(refusal(&mut wrapped("setpriv", &without, &switch("off", &[&process.pid()]))).contains("CAP_SYS_PTRACE"));
    assert_eq!(json(&mut status_of(&process))["tree"][0]["state"], "active");
}

#[test]
fn an_options_value_is_not_taken_for_the_subcommand() {
    let said = refusal(launcher().args(["--policy", "off", "--zzz", "true"]));
    assert!(said.contains("--zzz") && !said.contains("Did you mean"), "{said}");
}
