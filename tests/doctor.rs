//! `hugeshim doctor` on hosts, environments and programs with known faults.

mod common;
mod explain;

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::Command;

use common::{LIBRARY, MIB, compile, have, have_thp, launcher, skip, stock};
use explain::*;
use serde_json::Value;

fn doctor() -> Command {
    let mut command = launcher();
    command.args(["doctor", "--json"]);
    command
}

fn examine(program: impl AsRef<OsStr>) -> Value {
    json(doctor().arg(program))
}

#[track_caller]
fn assert_stopped(diagnosis: &Value, name: &str) {
    cause(&diagnosis["blockers"], name);
    assert_eq!(diagnosis["usable"], false);
}

fn file_names(diagnosis: &Value) -> Vec<&str> {
    let programs = diagnosis["programs"].as_array().unwrap().iter();
    programs.map(|program| program["path"].as_str().unwrap().rsplit('/').next().unwrap()).collect()
}

#[test]
fn a_healthy_host_is_probed_with_or_without_the_shim() {
    if !have_thp() {
        return;
    }
    for preload in ["", LIBRARY] {
        let diagnosis = json(doctor().arg("--check").arg(steps()).env("LD_PRELOAD", preload));
        assert_eq!((&diagnosis["usable"], names(&diagnosis["blockers"])), (&true.into(), vec![]));
        assert!(["huge_seconds", "small_seconds"].iter().all(|time| diagnosis["cost"][time].as_f64().unwrap() > 0.0));
        assert!(["anonymous", "shmem", "file"].iter().all(|kind| diagnosis["collapse"][kind] != "untested"));
    }
}

#[test]
fn a_host_without_huge_pages() {
    for (name, files) in HOSTS_WITHOUT_THP {
        if let Some(mut command) = with_fake_folder(THP_FOLDER, files, &doctor()) {
            assert_stopped(&json(&mut command), name);
            assert_eq!(command.arg("--check").output().unwrap().status.code(), Some(1));
        }
    }
}

#[test]
fn what_a_parent_passes_on() {
    if !have_thp() {
        return;
    }
    let after = |step| json(&mut wrapped(steps(), &[step, "exec"], &doctor()));
    assert_stopped(&after("disable-thp"), "thp-disabled");
    let old_kernel = after("refuse-collapse");
    for name in ["no-collapse", "no-file-collapse", "inherited-seccomp"] {
        cause(&old_kernel["limitations"], name);
    }
    assert_eq!(after("kill-on-collapse")["collapse"]["anonymous"], "untested");
    let limited = json(&mut wrapped("sh", &["-c", "ulimit -v 1048576; exec \"$@\"", "sh"], &doctor()));
    cause(&limited["limitations"], "address-limit");
    assert_eq!(limited["address_limit_bytes"], 1024 * MIB);
}

#[test]
fn a_nearly_full_cgroup_of_either_version() {
    let hierarchies = fs::read_to_string("/proc/self/cgroup").unwrap();
    let versions = [
        ("::", ".", "memory.max", "memory.current", "inactive_file"),
        (":memory:", "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
    ];
    for (mark, folder, limit, usage, cache) in versions {
        if !hierarchies.contains(mark) {
            skip(&format!("this process is in no hierarchy that has {limit}"));
            continue;
        }
        let (size, cached) = (100 * MIB, 3 * MIB);
        let files = format!("echo {size} >{limit}; echo {size} >{usage}; echo {cache} {cached} >memory.stat");
        let files = format!("mkdir -p {folder}; cd {folder}; {files}");
        if let Some(mut command) = with_fake_folder("/sys/fs/cgroup", &files, &doctor()) {
            let diagnosis = json(&mut command);
            cause(&diagnosis["limitations"], "headroom");
            assert_eq!((&diagnosis["memory"]["free_bytes"], &diagnosis["cost"]), (&cached.into(), &Value::Null));
        }
    }
}

#[test]
fn variables_that_get_in_the_way() {
    assert_stopped(&json(doctor().env("HUGESHIM", "Off")), "off");
    assert_stopped(&json(doctor().env("HUGESHIM_ONLY", "cc1").arg(steps())), "skipped");
    assert_stopped(&json(doctor().env("LD_PRELOAD", "/nonexistent/libhugeshim.so")), "preload-failed");
    assert_stopped(&json(doctor().env("HUGESHIM_LIB_DIR", "/dev/null/lib")), "no-library");
    let variables = [
        ("HUGESHIM_FLOOR", "lots"),
        ("hugeshim_heap", "on"),
        ("MALLOC_MMAP_THRESHOLD_", "65536"),
        ("GLIBC_TUNABLES", "glibc.malloc.tcache_count=3:glibc.malloc.hugetlb=1"),
    ];
    let found = &json(doctor().envs(variables))["limitations"];
    let bad = cause(found, "bad-setting")["detail"].as_str().unwrap();
    assert!(bad.contains("HUGESHIM_FLOOR cannot be 'lots'") && bad.contains("hugeshim_heap is not a setting"), "{bad}");
    assert_eq!(cause(found, "malloc-tuned")["detail"], "MALLOC_MMAP_THRESHOLD_, glibc.malloc.hugetlb=1");
}

#[test]
fn programs_that_the_shim_cannot_work_in() {
    let folder = scratch();
    let mut programs = unreachable_builds();
    programs.extend(set_id_steps(folder.path()).map(|path| ("set-id", path)));
    for flags in [&["-fsanitize=address"][..], &["-fsanitize=address", "-static-libasan"]] {
        programs.extend(steps_built("gcc", flags).map(|path| ("sanitizer", path)));
    }
    let mut foreign = fs::read(steps()).unwrap();
    // e_machine becomes SPARC's.
    foreign[18] = 43;
    fs::write(folder.path().join("foreign"), foreign).unwrap();
    programs.push(("foreign-cpu", folder.path().join("foreign")));
    for (name, program) in programs {
        assert_stopped(&examine(program), name);
    }
}

#[test]
fn an_allocator_of_its_own() {
    cause(&examine(compile("explain/own_malloc"))["limitations"], "own-allocator");
    assert_eq!(examine(steps())["programs"][0]["allocator"], Value::Null);
}

#[test]
fn programs_that_the_shim_serves_get_no_advice_against_it_and_the_jvm_gets_its_own_flag() {
    if have("redis-server") {
        assert!(!names(&examine("redis-server")["limitations"]).contains(&"own-allocator"));
    }
    if have("java") {
        assert!(stdout(launcher().args(["doctor", "java"])).contains("-XX:+UseTransparentHugePages"));
    }
    assert_eq!(examine(steps())["programs"][0]["tip"], Value::Null);
}

#[test]
fn the_cost_is_that_of_a_fault_and_not_of_a_collapse() {
    if have_thp() && common::huge_pages_fit("auto") {
        let diagnosis = json(&mut wrapped(steps(), &["starve-collapse", "exec"], &doctor()));
        assert_eq!(diagnosis["collapse"]["anonymous"], "busy");
        assert!(diagnosis["cost"]["granted"].as_f64().unwrap() > 0.5, "{diagnosis:#}");
    } else if common::host_has_thp() {
        skip("huge pages are too large for a fault to bring one reliably");
    }
}

#[test]
fn the_suggested_linker_flag_cures_misaligned_text() {
    let before = examine(big_text(&["-pie", "-fPIE"]));
    let remedy = cause(&before["limitations"], "misaligned")["remedy"].as_str().unwrap();
    let flag = remedy.split(' ').find(|word| word.starts_with("-Wl,")).unwrap();
    for flags in [&["-pie", "-fPIE", flag][..], &["-no-pie"]] {
        let after = examine(big_text(flags));
        assert!(!names(&after["limitations"]).contains(&"misaligned"));
        assert!(after["programs"][0]["text"]["collapsible_bytes"].as_u64().unwrap() >= 6 * MIB, "{after:#}");
    }
}

#[test]
fn it_follows_gcc_and_rustup() {
    if have("gcc") && have("g++") {
        let diagnosis = json(doctor().arg("g++").env("HUGESHIM_ONLY", "cc1*"));
        assert_eq!(file_names(&diagnosis), ["g++", "cc1", "cc1plus"]);
        assert_eq!(cause(&diagnosis["blockers"], "skipped")["detail"], "g++");
    }
    if have("rustup") {
        let real = stdout(stock("rustup").args(["which", "rustc"]));
        assert_eq!(examine("rustup")["programs"][1]["path"], real.trim());
    }
}

#[test]
fn it_follows_scripts_and_runs_no_program() {
    let folder = scratch();
    let script = |name: &str, first_line: &str| {
        let (source, path) = (folder.path().join("source"), folder.path().join(name));
        fs::write(&source, format!("#!{first_line}\n: >\"$0.ran\" # -print-prog-name=<prog>\n")).unwrap();
        install(&source, &path);
        path
    };
    let search = format!("{}:{}", folder.path().display(), std::env::var("PATH").unwrap());
    for (name, first_line) in [("gcc", "/bin/sh"), ("rustc", " /usr/bin/env -S -u A B=1 sh -e\r")] {
        let path = script(name, first_line);
        assert_eq!(file_names(&json(doctor().arg(name).env("PATH", &search))), ["sh"]);
        assert!(!path.with_extension("ran").exists());
    }
    let endless = script("endless", &folder.path().join("endless").to_string_lossy());
    assert!(refusal(doctor().arg(endless)).contains("more scripts than the kernel allows"));
}

#[test]
fn it_follows_a_version_manager_or_says_that_it_met_a_script() {
    let folder = scratch();
    let script = |name: &str, text: &str| {
        fs::write(folder.path().join("source"), text).unwrap();
        install(folder.path().join("source"), &folder.path().join(name));
    };
    script("shims/snake", "#!/usr/bin/env bash\nexec \"/opt/pyenv/libexec/pyenv\" exec snake\n");
    script("shims/job", "#!/usr/bin/env snake\n");
    let examine = |name| {
        let search = format!("{0}/shims:{0}/bin:{1}", folder.path().display(), std::env::var("PATH").unwrap());
        json(doctor().arg(name).env("PATH", search))
    };
    script("bin/pyenv", "#!/bin/sh\nexit 1\n");
    let lost = examine("snake");
    assert!(cause(&lost["limitations"], "script")["detail"].as_str().unwrap().ends_with("shims/snake"));
    script("bin/pyenv", &format!("#!/bin/sh\n[ \"$*\" = 'which snake' ] && echo '{}'\n", steps().display()));
    for found in ["snake", "job"].map(examine) {
        assert!(file_names(&found) == ["steps"] && !names(&found["limitations"]).contains(&"script"), "{found:#}");
    }
}

#[test]
fn what_is_not_a_program_is_refused() {
    let folder = scratch();
    let cut = folder.path().join("cut");
    fs::write(&cut, &fs::read(steps()).unwrap()[..100]).unwrap();
    let cases = [
        (Path::new("no-such-program"), "is not on the PATH"),
        (Path::new("/dev/zero"), "not a regular file"),
        (Path::new("Cargo.toml"), "not an ELF file"),
        (&cut, "damaged"),
    ];
    for (program, message) in cases {
        assert!(refusal(doctor().arg(program)).contains(message), "{program:?}");
    }
}
