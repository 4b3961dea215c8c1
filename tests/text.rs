//! Code on huge pages, shared and copied, and the tools that must keep working on it.

mod common;

use std::path::{Path, PathBuf};
use std::process::Command;

use common::shapes::{Outcome, have_collapse, run, wrapped};
use common::{MIB, compile, compile_with, have, launcher, shimmed, skip, stock, succeed};

/// The kernel collapses only files that have been written back.
fn build(flags: &[&str]) -> PathBuf {
    let built = compile_with("cc", "text/large_text", flags);
    std::fs::File::open(&built).unwrap().sync_all().unwrap();
    built
}

fn fixed() -> PathBuf {
    build(&["-no-pie", "-ldl"])
}

/// Its address never agrees with its file offset, so only a copy can be huge.
fn misaligned() -> PathBuf {
    build(&["-no-pie", "-ldl", "-Wl,-Ttext-segment=0x501000"])
}

fn under(program: &Path, text: &str) -> Command {
    let mut command = shimmed(program, "always");
    command.env("HUGESHIM_TEXT", text).arg("32");
    command
}

fn is_supported(outcome: &Outcome) -> bool {
    let supported = outcome.reported("/refused/unsupported") == 0;
    if !supported {
        skip("this kernel or file system cannot collapse files");
    }
    supported
}

fn copied(outcome: &Outcome) -> u64 {
    let copies = outcome.record["text_copies"].as_array().unwrap();
    copies.iter().map(|copy| copy["end"].as_u64().unwrap() - copy["start"].as_u64().unwrap()).sum()
}

#[test]
fn a_large_text_is_shared_on_huge_pages() {
    let Some(outcome) = have_collapse().then(|| run(&mut under(&fixed(), "shared"))).filter(is_supported) else {
        return;
    };
    assert!(outcome.get("file_huge") >= 16 * MIB && copied(&outcome) == 0, "{outcome:?}");
    assert!(outcome.reported("/kinds/text/huge_bytes") >= 16 * MIB, "{outcome:?}");
}

#[test]
fn a_library_opened_later_is_covered_and_found_by_the_callers_path() {
    if !have_collapse() {
        return;
    }
    let library = build(&["-DLIBRARY", "-shared", "-fPIC"]);
    let host = build(&[
        "-no-pie",
        "-ldl",
        "-Wl,-Ttext-segment=0x501000",
        &format!("-Wl,-rpath,{}", library.parent().unwrap().display()),
    ]);
    let outcome = run(under(&host, "shared").env("PLUGIN", library.file_name().unwrap()));
    assert!(!is_supported(&outcome) || outcome.get("file_huge") >= 16 * MIB, "{outcome:?}");
}

#[test]
fn misaligned_text_is_refused_unless_it_may_be_copied_while_it_runs() {
    if have_collapse() {
        let (shared, off) = (run(&mut under(&misaligned(), "shared")), run(&mut under(&misaligned(), "off")));
        assert!(shared.reported("/refused/misaligned") >= 16 * MIB && copied(&shared) == 0, "{shared:?}");
        assert_eq!(off.reported("/refused/misaligned") + off.reported("/kinds/text/huge_bytes"), 0);
        for program in [misaligned(), build(&["-pie", "-fPIE", "-ldl"])] {
            let copy = run(&mut under(&program, "copy"));
            assert!(copy.reported("/kinds/text/huge_bytes") >= 16 * MIB, "{copy:?}");
        }
    }
}

#[test]
fn the_original_stays_where_executable_copies_are_denied() {
    let wrapper = compile("text/deny_exec");
    if stock(&wrapper).arg("true").status().unwrap().code() == Some(common::SKIPPED) {
        skip("this kernel has no PR_SET_MDWE");
    } else if have_collapse() {
        let outcome = run(&mut wrapped(stock(wrapper), &under(&misaligned(), "copy")));
        assert!(copied(&outcome) == 0 && outcome.reported("/refused/denied") >= 16 * MIB, "{outcome:?}");
    }
}

#[test]
fn gdb_stops_at_an_early_breakpoint_and_names_the_frames() {
    for (program, text) in [(fixed(), "shared"), (misaligned(), "copy")].into_iter().filter(|_| have("gdb")) {
        let mut gdb = stock("gdb");
        let settings = [("LD_PRELOAD", common::LIBRARY), ("HUGESHIM", "always"), ("HUGESHIM_TEXT", text)];
        gdb.args(settings.map(|(name, value)| format!("-ex=set environment {name}={value}")));
        // The breakpoint is set before the start, and its tenth hit comes after the text has gone huge.
        gdb.args(["-ex=break second_half", "-ex=ignore 1 9", "-ex=run", "-ex=backtrace", "-nx", "-batch", "--args"]);
        let stdout = String::from_utf8(succeed(gdb.arg(program).arg("32")).stdout).unwrap();
        assert!(stdout.contains("in second_half ()") && stdout.contains("in keep_running"), "{text}: {stdout}");
    }
}

#[test]
fn perf_names_functions_in_shared_text_and_with_a_map_in_a_copy() {
    for (program, text) in [(fixed(), "shared"), (misaligned(), "copy")].into_iter().filter(|_| have("perf")) {
        let folder = tempfile::tempdir().unwrap();
        let perf = |arguments: &[&str]| {
            let mut perf = stock("perf");
            perf.current_dir(&folder).args(arguments);
            perf
        };
        let record = ["record", "--quiet", "--no-buildid", "--output=perf.data", "--event=cpu-clock:u", "--"];
        if !perf(&record).arg("true").status().unwrap().success() {
            return skip("perf cannot record here");
        }
        let report = folder.path().join("report");
        succeed(&mut wrapped(perf(&record), under(&program, text).env("HUGESHIM_REPORT", &report)));
        let maps = (text == "copy" && have_collapse()).then(|| succeed(launcher().arg("perf-map").arg(&report)));
        let table =
            String::from_utf8(succeed(&mut perf(&["report", "--input=perf.data", "--stdio", "--sort=symbol"])).stdout)
                .unwrap();
        let busiest = table.lines().find(|line| line.contains('%') && !line.starts_with('#')).unwrap_or("");
        if maps.is_some() {
            let record: serde_json::Value = serde_json::from_slice(&std::fs::read(report).unwrap()).unwrap();
            std::fs::remove_file(format!("/tmp/perf-{}.map", record["pid"])).unwrap();
        }
        assert!(busiest.contains("second_half"), "{text}: {table}");
    }
}

#[test]
fn node_runs_as_stock_when_it_moves_its_own_text() {
    let script =
        "const rows = Array.from({length: 4e5}, (_, i) => ({i, s: `${i}`})); console.log(JSON.stringify(rows).length)";
    let arguments = ["--use-largepages=silent", "-e", script];
    for text in ["shared", "copy"].into_iter().filter(|_| have("node")) {
        let shim = succeed(shimmed("node", "always").env("HUGESHIM_TEXT", text).args(arguments));
        assert_eq!(shim, succeed(stock("node").args(arguments)));
    }
}
