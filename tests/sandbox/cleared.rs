//! A program starts another without the shim's variables.

use std::process::Command;

use crate::common::{LIBRARY, compile, have, have_sudo, report_file, shimmed, stdout, stock};
use crate::{COMPILE, assert_compiler_is_covered, assert_missed, summary, user};

const WITH_A_LIST: [&str; 10] = [
    "execve",
    "execvpe",
    "fexecve",
    "execveat",
    "SYS_execve",
    "SYS_execveat",
    "execle",
    "long-execle",
    "posix_spawn",
    "posix_spawnp",
];
const WITH_ENVIRON: [&str; 6] = ["execv", "execvp", "execl", "execlp", "system", "popen"];

/// Each call, in each process that may make it.
fn ways() -> impl Iterator<Item = [&'static str; 2]> {
    let ways = WITH_A_LIST.into_iter().chain(WITH_ENVIRON).flat_map(|call| [[call, "self"], [call, "fork"]]);
    ways.chain([["execve", "vfork"], ["execvp", "vfork"]])
}

fn variables(command: &mut Command) -> Vec<String> {
    let mut variables: Vec<_> = stdout(command).lines().map(String::from).collect();
    variables.sort();
    variables
}

#[test]
fn by_default_the_environment_stays_cleared_and_the_record_says_so() {
    let program = compile("sandbox/starts_cleared");
    for way in ways() {
        let report = report_file();
        let shimmed = variables(shimmed(&program, "auto").env("HUGESHIM_REPORT", report.path()).args(way));
        assert_eq!(shimmed, variables(stock(&program).args(way)), "{way:?}");
        assert!(std::fs::read_to_string(&report).unwrap().contains(r#""cleared_env":true"#), "{way:?}");
    }
}

fn overriding(arguments: &[&str]) -> Vec<String> {
    let mut command = shimmed(compile("sandbox/starts_cleared"), "always");
    variables(command.env("HUGESHIM_CLEARED_ENV", " Override").env("SECRET", "1").args(arguments))
}

#[test]
fn override_puts_back_the_shims_variables_and_no_others() {
    let ours = ["HUGESHIM=always", "HUGESHIM_CLEARED_ENV= Override", "HUGESHIM_LEDGER=off"].map(String::from);
    for way in ways() {
        let mut expected = variables(stock(compile("sandbox/starts_cleared")).args(way));
        expected.extend(ours.clone().into_iter().chain([format!("LD_PRELOAD={LIBRARY}")]));
        expected.sort();
        assert_eq!(overriding(&way), expected, "{way:?}");
    }
}

#[test]
fn override_keeps_the_programs_own_values_and_preloads() {
    let cases = [
        ("HUGESHIM=off", "HUGESHIM=off".into()),
        ("LD_PRELOAD=", format!("LD_PRELOAD={LIBRARY}")),
        ("LD_PRELOAD=libm.so.6", format!("LD_PRELOAD={LIBRARY}:libm.so.6")),
    ];
    for ((given, expected), call) in cases.iter().flat_map(|case| [(case, "execve"), (case, "execv")]) {
        let name = given.split_inclusive('=').next().unwrap();
        let found: Vec<_> = overriding(&[call, "self", given]).into_iter().filter(|it| it.starts_with(name)).collect();
        assert_eq!(found, [expected.as_str()], "{call}");
    }
}

#[test]
fn an_environment_that_is_too_large_to_add_to_is_passed_on_as_it_is() {
    let many = (0..600).map(|number| format!("V{number}=1"));
    let mut env = shimmed("env", "auto");
    let found = variables(env.env("HUGESHIM_CLEARED_ENV", "override").arg("-i").args(many).arg("/usr/bin/env"));
    assert!(found.len() == 600 && found.iter().all(|variable| variable.starts_with('V')), "{found:?}");
}

/// The summary names the program that cleared the environment, and the option that it prints brings the shim back.
fn assert_remedy_works(program: &str, command: &str) {
    let user = user();
    let missed = summary(&mut user.shell(&format!("hugeshim --summary {command}")));
    assert_missed(&missed, &format!("cleared-env: by {program}"));
    let option = missed.split('`').nth(1).unwrap();
    let kept = assert_compiler_is_covered(&mut user.shell(&format!("hugeshim --summary {option} {command}")));
    assert!(!kept.contains("cleared-env"), "{kept}");
}

#[test]
fn env_i() {
    assert_remedy_works("env", &format!("env -i PATH=/usr/bin {COMPILE}"));
}

/// As SCons and Bazel do, it gives its children an environment of its own making.
#[test]
fn a_build_tool() {
    if have("perl") {
        let script = format!(r#"%ENV = (PATH => "/usr/bin"); exit system "{COMPILE}""#);
        assert_remedy_works("perl", &format!("perl -e '{script}'"));
    }
}

/// For any other user, sudo gains privileges, and the cause is `set-id`.
#[test]
fn sudo_as_root() {
    if have_sudo() {
        assert_remedy_works("sudo", &format!("sudo -u nobody {COMPILE} -pipe"));
    }
}

#[test]
fn a_saved_report_names_the_cause_too() {
    let text = stdout(&mut user().shell("hugeshim --report records env -i /bin/true; hugeshim report records"));
    assert!(text.contains("cleared-env: by env"), "{text}");
}
