//! `hugeshim report` on files with known contents.

mod common;
mod explain;

use std::fs;
use std::process::Stdio;

use common::{MIB, launcher, succeed};
use explain::{cause, json, names, refusal, scratch, stdout};
use serde_json::{Value, json};

/// A record of 100 MiB, half of it huge, with some fields changed.
fn line(changes: Value) -> String {
    let mut record = json!({
        "program": "cc1", "pid": 1, "started": 5, "image": 1, "end": "exit", "policy": "auto", "state": "active",
        "allocator": "glibc", "cpu_seconds": 1.0, "minor_faults": 10, "major_faults": 0, "shim_seconds": 0.0,
        "anon_bytes": 100 * MIB, "huge_bytes": 50 * MIB, "kinds": {}, "held_back": {}, "refused": {},
    });
    record.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    // As in the library's lines, the version comes first.
    format!("{{\"version\":1,{}\n", &record.to_string()[1..])
}

fn with_file<T>(contents: impl AsRef<[u8]>, check: impl FnOnce(&mut std::process::Command) -> T) -> T {
    let folder = scratch();
    fs::write(folder.path().join("report"), contents).unwrap();
    check(launcher().arg("report").arg(folder.path().join("report")))
}

fn read(contents: impl AsRef<[u8]>) -> Value {
    with_file(contents, |command| json(command.arg("--json")))
}

#[test]
fn coverage_is_weighted_by_cpu_time_and_grouped_by_program() {
    let heap = |huge: u64| json!({"heap": {"bytes": 100 * MIB, "huge_bytes": huge * MIB}});
    let file = [
        line(json!({"program": "as", "cpu_seconds": 1, "huge_bytes": 0, "kinds": heap(0), "held_back": {"cost": 4 * MIB}})),
        line(json!({"pid": 2, "cpu_seconds": 6, "huge_bytes": 100 * MIB, "kinds": heap(100)})),
        line(json!({"pid": 3, "cpu_seconds": 1, "huge_bytes": 0, "kinds": heap(0), "held_back": {"cost": 8 * MIB, "floor": 0}})),
    ]
    .concat();
    let report = read(&file);
    assert_eq!(report["coverage"], 0.75);
    assert_eq!(report["kinds"], heap(75));
    assert_eq!((&report["programs"][0]["program"], &report["programs"][0]["processes"]), (&json!("cc1"), &json!(2)));
    assert_eq!(report["programs"][1]["coverage"], 0.0);
    assert_eq!(names(&report["causes"]), ["cost"]);
    assert_eq!(cause(&report["causes"], "cost")["max_bytes"], 8 * MIB);
    assert!(with_file(&file, stdout).starts_with("75% of anonymous memory"));
}

/// The library wrote this file for a g++ run, an exec chain, a skipped program and copied text.
#[test]
fn a_version_1_report_opens_whole() {
    let file = include_str!("explain/version-1.jsonl");
    let report = read(file);
    assert_eq!((&report["processes"], &report["skipped_lines"]), (&json!(file.lines().count()), &json!(0)));
    assert_eq!((&report["programs"][0]["program"], &report["lost_after"]), (&json!("cc1plus"), &json!([])));
    let cc1plus: Value = serde_json::from_str(file.lines().next().unwrap()).unwrap();
    assert_eq!(report["programs"][0]["kinds"]["mmap"], cc1plus["kinds"]["mmap"]);
    assert_eq!(report["peak_bytes"], cc1plus["anon_bytes"]);
    assert_eq!(cause(&report["causes"], "skipped")["programs"], json!(["true"]));
    let text = with_file(file, stdout);
    assert!(text.contains("Minor causes") && text.contains("\n  skipped: true"), "{text}");
    assert!(
        ["added_huge_bytes", "saved_faults", "wasted_seconds"].iter().all(|name| !report.to_string().contains(name))
    );
    assert!(!text.contains("The shim added") && !text.contains("bought nothing"), "{text}");
}

#[test]
fn cost_and_saving_are_shown_apart_and_only_for_the_records_that_have_them() {
    let new = line(json!({
        "kinds": {"heap": {"bytes": 100 * MIB, "huge_bytes": 95 * MIB}}, "shim_seconds": 0.25,
        "added_huge_bytes": 21 * MIB, "saved_faults": 5000, "wasted_seconds": 0.02,
    }));
    let file = new.repeat(2) + &line(json!({"program": "old", "cpu_seconds": 100, "shim_seconds": 9}));
    let (report, text) = (read(&file), with_file(&file, stdout));
    let figures = ["added_huge_bytes", "saved_faults", "wasted_seconds", "measured_processes"].map(|it| &report[it]);
    assert_eq!(figures, [&json!(42 * MIB), &json!(10000), &json!(0.04), &json!(2)]);
    assert!(report["programs"][0].get("added_huge_bytes").is_none(), "{report:#}");
    for words in ["added 42.0 MiB of the 190.0 MiB", "as far as 2 processes", "460 ms making", "40 ms (2% of CPU time)"]
    {
        assert!(text.contains(words), "{text}");
    }
    assert_eq!(read(new + &line(json!({"wasted_seconds": -1})))["skipped_lines"], 1);
}

#[test]
fn there_are_two_tips_at_most_the_best_first_and_each_with_its_risk() {
    let missed = json!({"stack": 40 * MIB, "busy": 7 * MIB, "density": 10 * MIB, "released": 30 * MIB});
    let text = with_file(line(json!({"missed": missed})), stdout);
    let tips: Vec<_> = text.split("\nTip ").skip(1).collect();
    assert!(tips.len() == 2 && tips.iter().all(|tip| tip.contains("Risk: ")), "{text}");
    assert!(tips[0].starts_with("1: released -> ") && tips[1].starts_with("2: density -> "), "{text}");
    assert!(text.contains("\n  busy: ") && !text.contains("compact_memory"), "{text}");
}

#[test]
fn counters_are_split_at_exec_and_a_failed_exec_counts_once() {
    let report = read(
        [
            line(json!({"program": "sh", "end": "exec", "cpu_seconds": 1})),
            line(json!({"program": "other", "started": 6, "cpu_seconds": 0.5})),
            line(json!({"program": "env", "image": 2, "end": "exec", "cpu_seconds": 2})),
            line(json!({"program": "env", "image": 2, "end": "exec", "cpu_seconds": 3})),
            line(json!({"program": "ld", "image": 3, "cpu_seconds": 7, "minor_faults": 25})),
            // The same numbers after an exit are another process, from another container.
            line(json!({"program": "twin", "image": 3, "end": "exec", "cpu_seconds": 8})),
        ]
        .concat(),
    );
    let programs = report["programs"].as_array().unwrap().iter();
    let times: Vec<_> =
        programs.map(|p| (p["program"].as_str().unwrap(), p["cpu_seconds"].as_f64().unwrap())).collect();
    assert_eq!(times, [("twin", 8.0), ("ld", 4.0), ("env", 2.0), ("sh", 1.0), ("other", 0.5)]);
    assert_eq!(report["programs"][1]["minor_faults"], 15);
    assert_eq!(report["lost_after"], json!(["twin"]));
}

#[test]
fn interleaved_processes_add_up_to_their_last_counters() {
    let mut random = fastrand::Rng::with_seed(6);
    let (mut file, mut running, mut total, mut images) = (String::new(), vec![(0, 0); 20], 0, 0);
    let mut counted = std::collections::HashSet::new();
    for _ in 0..2000 {
        let pid = random.usize(..running.len());
        let (image, seconds) = &mut running[pid];
        let more = random.u32(..9);
        (*seconds, total) = (*seconds + more, total + more);
        // A failed exec, an exec, or an exit.
        let outcome = random.u8(..3);
        let end = if outcome == 2 { "exit" } else { "exec" };
        file += &line(json!({"pid": pid, "image": image, "end": end, "cpu_seconds": seconds}));
        counted.insert((pid, *image));
        if outcome > 0 {
            images += 1;
            running[pid] = (images, if outcome == 2 { 0 } else { *seconds });
        }
    }
    let report = read(file);
    assert_eq!((&report["cpu_seconds"], &report["processes"]), (&json!(f64::from(total)), &json!(counted.len())));
}

#[test]
fn every_documented_state_and_reason_has_a_remedy() {
    let manual = include_str!("../docs/report.md");
    let listed = |row: &str| -> Vec<&str> {
        let cell = manual.lines().find_map(|line| line.strip_prefix(row)).unwrap();
        cell.split('`').skip(1).step_by(2).filter(|&name| name != "active").collect()
    };
    let (states, tests) = (listed("| `state` |"), listed("| The policy held it back |"));
    let refusals = listed("| The program or the kernel refused |");
    assert!(states.len() >= 8 && refusals.len() >= 8 && tests.len() >= 4);
    let mut file: String = states.iter().map(|state| line(json!({"state": state}))).collect();
    file.extend(refusals.iter().map(|&name| line(json!({"refused": {name: MIB}}))));
    file.extend(tests.iter().map(|&name| line(json!({"held_back": {name: MIB}}))));
    let (report, text) = (read(&file), with_file(&file, |command| stdout(command.arg("--all"))));
    for name in states.iter().chain(&refusals).chain(&tests) {
        assert!(text.contains(cause(&report["causes"], name)["remedy"].as_str().unwrap()), "{name}\n{text}");
    }
}

#[test]
fn additions_from_a_later_release_are_kept() {
    let kinds = json!({"gpu": {"bytes": 8, "huge_bytes": 4, "warm": 1}});
    let report =
        read(line(json!({"numa": [1], "kinds": kinds, "refused": {"remote": 9}})) + &line(json!({"state": "asleep"})));
    assert_eq!((&report["processes"], &report["skipped_lines"]), (&json!(2), &json!(0)));
    assert_eq!(names(&report["causes"]), ["asleep", "remote"]);
    assert!(report["kinds"]["gpu"].is_object());
}

#[test]
fn a_newer_format_is_named() {
    let newer = "{\"version\":2,\"process\":{}}\n";
    assert!(with_file(newer, refusal).contains("line 1 has format version 2"));
    assert!(read(line(json!({})) + newer)["warnings"][0]["message"].as_str().unwrap().contains("upgrade"));
}

#[test]
fn bad_lines_are_skipped_by_number_and_warnings_are_bounded() {
    let good = line(json!({}));
    let torn = &good[..70];
    let impossible = line(json!({"cpu_seconds": -1}));
    let file = format!("{good}\n{torn}\n{torn}{good}[1]\n{{\"a\":1}}\n{impossible}{}", "make: done\n".repeat(1000));
    let report = read(&file);
    assert_eq!((&report["processes"], &report["skipped_lines"]), (&json!(2), &json!(1005)));
    let warnings = String::from_utf8(with_file(&file, succeed).stderr).unwrap();
    assert!((3..=12).all(|number| warnings.contains(&format!("line {number} "))), "{warnings}");
    assert!(
        with_file(&file, |report| stdout(report.arg("--markdown"))).contains("\nLines that could not be read: 1005.")
    );
    assert!(warnings.lines().count() == 11 && warnings.contains("995 more"), "{warnings}");
}

#[test]
fn line_endings_empty_lines_and_a_byte_order_mark_change_nothing() {
    let clean = line(json!({})) + &line(json!({"program": "ld"}));
    assert_eq!(read(format!("\u{feff}{}", clean.replace('\n', " \r\n\r\n").trim_end())), read(&clean));
    assert_eq!(read(clean.replace('\n', "\r")), read(&clean));
}

#[test]
fn names_cannot_steer_the_terminal() {
    let name = "a\u{1b}[2J\n\u{9b}\u{202e}é";
    let file =
        line(json!({"program": name, "end": "exec", "state": name, "kinds": {name: {"bytes": 1, "huge_bytes": 0}}}));
    let text = with_file(&file, stdout);
    assert!(text.contains('é') && !text.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{text}");
    assert_eq!(read(file)["programs"][0]["program"], name);
}

#[test]
fn damaged_records_never_crash_it() {
    let mut random = fastrand::Rng::with_seed(7);
    let largest = line(json!({"anon_bytes": u64::MAX, "minor_faults": u64::MAX, "held_back": {"cost": u64::MAX}}));
    let mut file = largest.repeat(2).into_bytes();
    for _ in 0..3000 {
        let mut damaged = largest.clone().into_bytes();
        let at = random.usize(..damaged.len());
        damaged[at] = if random.bool() { random.u8(..) } else { random.choice(*b"0-e9\",{}").unwrap() };
        file.extend(damaged);
    }
    assert!((0.0..=1.0).contains(&read(&file)["coverage"].as_f64().unwrap()));
    assert!(with_file(&file, stdout).lines().count() < 400);
}

#[test]
fn what_is_not_a_report_is_refused_and_an_empty_one_is_explained() {
    assert!(refusal(launcher().args(["report", "/nonexistent"])).contains("No such file"));
    assert!(refusal(launcher().args(["report", "/dev/zero"])).contains("longer than"));
    assert!(with_file("a,b\n1,2\n", refusal).contains("one JSON object on each line"));
    let empty = stdout(launcher().args(["report", "-"]).stdin(Stdio::null()));
    assert!(empty.contains("No process left a record") && empty.contains("static"), "{empty}");
}

#[test]
fn a_closed_pipe_is_silent() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(with_file(line(json!({})), |command| command.stdout(writer).output().unwrap()).stderr, b"");
}

/// `hugeshim report`, in a folder that holds these files.
fn with_files<T>(files: &[(&str, &str)], check: impl FnOnce(&mut std::process::Command) -> T) -> T {
    let folder = scratch();
    files.iter().for_each(|(name, contents)| fs::write(folder.path().join(name), contents).unwrap());
    check(launcher().arg("report").current_dir(&folder))
}

#[test]
fn shards_are_merged_and_their_process_ids_kept_apart() {
    let one = line(json!({"program": "sh", "end": "exec", "cpu_seconds": 1, "huge_bytes": 0}));
    let other = line(json!({"image": 2, "cpu_seconds": 3, "huge_bytes": 100 * MIB})) + "torn";
    let files = [("a", &*one), ("b", &*other), ("empty", ""), ("log", "make: done\n")];
    let merged = with_files(&files, |report| json(report.args(["a", "empty", "b", "--json"])));
    assert_eq!([&merged["processes"], &merged["cpu_seconds"], &merged["coverage"]], [2.0, 4.0, 0.75]);
    assert_eq!(merged["lost_after"], json!(["sh"]));
    assert_eq!((&merged["warnings"][0]["file"], &merged["warnings"][0]["line"]), (&json!("b"), &json!(2)));
    assert!(with_files(&files, |report| refusal(report.args(["a", "log"]))).contains("log has no records"));
    assert!(with_files(&files, |report| refusal(report.args(["a", "absent"]))).contains("absent"));
}

#[test]
fn memory_does_not_grow_with_programs_processes_or_names() {
    const COUNT: usize = 100_000;
    let mut file = line(json!({"program": "make", "pid": 0, "end": "exec", "cpu_seconds": 50}));
    file.extend((1..=COUNT).map(|n| {
        let names =
            format!(r#""program":"test-{n}","state":"state-{n}","kinds":{{"{n}":{{"bytes":1,"huge_bytes":0}}}}"#);
        format!("{{\"version\":1,\"pid\":{n},\"end\":\"exec\",\"cpu_seconds\":0.5,{names}}}\n")
    }));
    file += &line(json!({"program": "frequent", "cpu_seconds": 0.125, "started": 6})).repeat(200);
    file += &line(json!({"pid": 0, "image": 2, "cpu_seconds": 150}));
    let folder = scratch();
    fs::write(folder.path().join("report"), file).unwrap();
    // 64 MiB would not hold them all.
    let script = format!("ulimit -d 65536; exec '{}' report --json report", common::LAUNCHER);
    let report = json(common::stock("sh").args(["-c", &script]).current_dir(&folder));
    assert_eq!([&report["processes"], &report["cpu_seconds"]], [COUNT as f64 + 202.0, COUNT as f64 / 2.0 + 175.0]);
    let programs = report["programs"].as_array().unwrap();
    assert_eq!([&programs[0]["cpu_seconds"], &programs[1]["cpu_seconds"]], [100.0, 50.0]);
    assert_eq!(programs[2]["program"], "frequent");
    let listed: u64 = programs.iter().map(|program| program["processes"].as_u64().unwrap()).sum();
    assert_eq!(report["unlisted_processes"], COUNT as u64 + 202 - listed);
}

#[test]
fn a_busy_program_that_lives_on_glibcs_malloc_is_pointed_to_another_allocator() {
    let heap = |mib: u64| json!({"heap": {"bytes": mib * MIB, "huge_bytes": 0}});
    let file = [
        line(json!({"program": "heavy", "kinds": heap(90)})),
        line(json!({"program": "perl", "kinds": heap(20)})),
        line(json!({"program": "small", "kinds": heap(4), "anon_bytes": 5 * MIB})),
        line(json!({"program": "own", "kinds": heap(90), "allocator": "other"})),
        line(json!({"program": "brief", "kinds": heap(90), "cpu_seconds": 0.1})),
    ];
    assert_eq!(read(file.concat())["on_glibc_malloc"], json!(["heavy"]));
    let text = with_file(file.concat(), stdout);
    assert!(text.contains("--allocator mimalloc") && text.contains("hugeshim tune"), "{text}");
    assert!(text.contains("Risk: mimalloc keeps freed memory"), "{text}");
    assert!(!with_file(file[1..].concat(), stdout).contains("--allocator"));
}

#[test]
fn two_reports_are_compared_by_program_and_by_cause() {
    let old = line(json!({"cpu_seconds": 4, "huge_bytes": 0, "held_back": {"cost": 90 * MIB}}));
    let new = line(json!({"cpu_seconds": 3, "huge_bytes": 75 * MIB, "refused": {"layout": 20 * MIB}}));
    let files =
        [("old", &*old), ("shard", &line(json!({"program": "ld", "huge_bytes": 0}))), ("new", &new), ("empty", "")];
    let arguments = ["--baseline", "old", "--baseline", "shard", "new"];
    let changes = with_files(&files, |report| json(report.args(arguments).arg("--json")));
    assert_eq!(changes["total"], json!({"coverage_change": 0.75, "cpu_ratio": 0.6}));
    assert_eq!(changes["programs"][0]["cpu_ratio"], 0.75);
    assert_eq!(changes["programs"][1], json!({"program": "ld", "coverage_change": null, "cpu_ratio": null}));
    assert!(names(&changes["new_causes"]) == ["layout"] && names(&changes["gone_causes"]).contains(&"cost"));
    assert_eq!([&changes["baseline"]["processes"], &changes["current"]["processes"]], [2, 1]);
    let text = with_files(&files, |report| stdout(report.args(arguments)));
    assert!(["from 0% to 75%", "4.00 s to 3.00 s", "1 to none", "layout"].iter().all(|it| text.contains(it)), "{text}");
    assert!(with_files(&files, |report| refusal(report.args(["--baseline", "empty", "new"]))).contains("no records"));
}

#[test]
fn names_stay_text_in_markdown() {
    let name = "a|b\n# <i>[c](d)`e`*f*";
    let kinds = json!({name: {"bytes": 1, "huge_bytes": 0}});
    let file = line(json!({"program": name, "end": "exec", "state": name, "kinds": kinds}));
    for arguments in [&["odd"][..], &["--baseline", "plain", "odd"]] {
        let files = [("odd", &*file), ("plain", &line(json!({})))];
        let page = with_files(&files, |report| stdout(report.arg("--markdown").args(arguments)));
        assert!(page.contains(r"| a\|b\\n\# \<i\>\[c\](d)\`e\`\*f\* |"), "{page}");
        assert!(["a|b", "<i>", "[c]", "`e`", "*f*", "\n# "].iter().all(|markup| !page.contains(markup)), "{page}");
    }
}
