//! Each cause of "nothing happened", provoked under the real library, is named by `run --summary` or `report`.

mod common;
mod explain;

use std::path::Path;
use std::process::Command;

use common::{have_thp, launcher, shimmed, succeed};
use explain::*;
use serde_json::Value;

fn run(program: &Path, arguments: &[&str]) -> Command {
    let mut command = launcher();
    command.args(["run", "--summary", "--"]).arg(program).args(arguments);
    command
}

fn summary(command: &mut Command) -> String {
    String::from_utf8(command.output().unwrap().stderr).unwrap()
}

#[track_caller]
fn assert_named(name: &str, command: &mut Command) {
    let text = summary(command);
    assert!(text.contains(&format!("\n  {name}: ")) && !text.contains("Upgrade"), "no {name} in:\n{text}");
}

/// The report of a command under the bare library. The path is relative, so that `chdir` would lose it.
fn report_of(command: &mut Command) -> Value {
    let folder = scratch();
    succeed(command.current_dir(&folder).env("HUGESHIM_REPORT", "report"));
    json(launcher().args(["report", "--json"]).arg(folder.path().join("report")))
}

#[test]
fn a_covered_program_shows_its_coverage() {
    if have_thp() {
        let report = report_of(shimmed(steps(), "always").arg("fill"));
        assert!(report["coverage"].as_f64().unwrap() > 0.5, "{report:#}");
        assert!(report["kinds"]["heap"]["huge_bytes"].as_u64().unwrap() > 0, "{report:#}");
    }
}

#[test]
fn the_programs_own_huge_pages_are_not_credited_to_the_shim() {
    if only_advice_brings_huge_pages() {
        let added = |steps_taken: &[&str]| {
            let report = report_of(shimmed(steps(), "auto").args(steps_taken));
            assert!(report["coverage"].as_f64().unwrap() > 0.7, "{report:#}");
            report["added_huge_bytes"].as_u64().unwrap() / common::MIB
        };
        assert_eq!(added(&["advise-huge"]), 0);
        assert!((16..=32).contains(&added(&["advise-huge", "map"])));
    }
}

#[test]
fn records_survive_exec_a_failed_exec_chdir_and_a_quick_exit() {
    let mut command = shimmed(steps(), "auto");
    let report = report_of(command.args(["burn", "failed-exec", "exec", "env"]).arg(steps()).args(["chdir", "_exit"]));
    assert_eq!(report["processes"], 3, "{report:#}");
    let [first, second] = [0, 1].map(|index| &report["programs"][index]);
    assert_eq!((first["program"].as_str(), second["program"].as_str()), (Some("steps"), Some("env")));
    assert_eq!(report["lost_after"], serde_json::json!([]));
}

#[test]
fn every_large_miss_has_a_cause() {
    const OBJECTS: &str = "const all = []; for (let i = 0; i < 8e5; i++) all.push({ i, name: 'x' + i });";
    let mut commands = Vec::new();
    for step in ["fill", "map", "sparse", "scatter", "map-unseen", "map-file", "deep", "give-back", "share"] {
        commands.push((steps(), vec![step]));
    }
    commands.extend(common::have("node").then(|| ("node".into(), vec!["-e", OBJECTS])));
    for (program, arguments) in commands.into_iter().filter(|_| have_thp()) {
        let report = report_of(shimmed(program, "auto").args(&arguments));
        let total = |field| report["kinds"].as_object().unwrap().values().map(move |it| it[field].as_u64().unwrap());
        let (resident, huge): (u64, u64) = (total("bytes").sum(), total("huge_bytes").sum());
        let causes = report["causes"].as_array().unwrap().iter();
        let explained: u64 = causes.map(|it| it["max_bytes"].as_u64().unwrap()).sum();
        assert!(explained.abs_diff(resident - huge) < resident / 20, "{arguments:?}: {report:#}");
    }
}

#[test]
fn settings_that_turn_it_off() {
    for (name, variable, value) in
        [("off", "HUGESHIM", "off"), ("skipped", "HUGESHIM_SKIP", "st*"), ("skipped", "HUGESHIM_ONLY", "cc1")]
    {
        assert_named(name, run(&steps(), &["fill"]).env(variable, value));
    }
}

#[test]
fn a_host_without_huge_pages() {
    for (name, files) in HOSTS_WITHOUT_THP {
        // A small process never has work for the shim, but its record must still name the host's state.
        for step in ["fill", "chdir"] {
            if let Some(mut command) = with_fake_folder(THP_FOLDER, files, &run(&steps(), &[step])) {
                assert_named(name, &mut command);
            }
        }
    }
}

#[test]
fn the_disable_flag_inherited_or_set() {
    if have_thp() {
        assert_named("thp-disabled", &mut wrapped(steps(), &["disable-thp", "exec"], &run(&steps(), &["fill"])));
        assert_named("thp-disabled", &mut run(&steps(), &["disable-thp", "fill"]));
    }
}

#[test]
fn the_policy_holding_back() {
    if have_thp() {
        assert_named("floor", &mut run(&steps(), &[]));
        assert_named("floor", run(&steps(), &["fill"]).env("HUGESHIM_FLOOR", "1G"));
        // The first mapping takes the process past the floor.
        assert_named("density", &mut run(&steps(), &["sparse", "sparse"]));
    }
}

#[test]
fn a_host_that_is_short_of_memory() {
    let folder = scratch();
    let meminfo = folder.path().join("meminfo");
    std::fs::write(&meminfo, "MemTotal: 1000000 kB\nMemAvailable: 1000 kB\n").unwrap();
    let fake = format!("mount --bind '{}' /proc/meminfo", meminfo.display());
    if let Some(mut command) = after_mounting(&fake, &run(&steps(), &["fill"])).filter(|_| have_thp()) {
        assert_named("headroom", &mut command);
    }
}

#[test]
fn features_of_newer_kernels() {
    let allowed = |step| {
        let works = common::stock(steps()).arg(step).output().unwrap().status.success();
        if !works {
            common::skip(&format!("the kernel refuses {step}"));
        }
        works && have_thp()
    };
    if allowed("userfaultfd") {
        assert_named("userfaultfd", &mut run(&steps(), &["userfaultfd", "fill"]));
    }
    if allowed("deny-new-code") {
        let mut copying = run(&big_text(&["-pie", "-fPIE"]), &[]);
        copying.env("HUGESHIM", "always").env("HUGESHIM_TEXT", "copy");
        assert_named("denied", &mut wrapped(steps(), &["deny-new-code", "exec"], &copying));
    }
}

#[test]
fn a_part_turned_off() {
    if have_thp() && std::fs::read_to_string(format!("{THP_FOLDER}/enabled")).unwrap().contains("[madvise]") {
        assert_named("part-off", run(&steps(), &["fill"]).env("HUGESHIM_HEAP", "off"));
    } else {
        common::skip("the heap stays small only in THP mode madvise");
    }
}

#[test]
fn the_program_getting_in_the_way() {
    if have_thp() {
        assert_named("program", &mut run(&steps(), &["advise-small"]));
        assert_named("released", run(&steps(), &["give-back"]).env("HUGESHIM", "always"));
        assert_named("misaligned", run(&big_text(&["-pie", "-fPIE"]), &[]).env("HUGESHIM", "always"));
    }
}

#[test]
fn a_sanitizer() {
    if let Some(program) = steps_built("cc", &["-fsanitize=address"]) {
        assert_named("sanitizer", &mut run(&program, &[]));
    }
}

#[test]
fn programs_that_cannot_load_the_shim() {
    let folder = scratch();
    for (name, program) in
        unreachable_builds().into_iter().chain(set_id_steps(folder.path()).map(|path| ("set-id", path)))
    {
        assert_named(name, &mut run(&program, &["burn"]));
    }
}

#[test]
fn a_killed_command() {
    assert_named("killed", &mut run(&steps(), &["burn", "kill"]));
}

#[test]
fn time_that_the_shim_never_saw_is_measured() {
    let unseen_percent = |text: &str| -> u32 {
        let line = text.lines().find(|line| line.contains("never saw")).unwrap_or_else(|| panic!("{text}"));
        line.split(['(', '%']).nth(1).unwrap().trim_start_matches('<').parse().unwrap()
    };
    let path = steps().display().to_string();
    let cleared = summary(&mut run(Path::new("env"), &["-i", &path, "burn"]));
    assert!(unseen_percent(&cleared) > 50 && cleared.contains("cleared-env: by env"), "{cleared}");
    let sealed = summary(&mut run(&steps(), &["kill-on-collapse", "burn"]));
    assert!(unseen_percent(&sealed) == 100 && sealed.contains("seccomp"), "{sealed}");
    let seen = summary(&mut run(&steps(), &["burn", "burn"]));
    assert!(unseen_percent(&seen) < 50, "{seen}");
}
