//! The table and the three files.

use std::fs;

use serde_json::Value;

use crate::{HOLD, ab, common, json, need_thp, work};

/// Everything in `old` is in `new` with the same type. A null stands for a value that may be absent.
fn assert_compatible(old: &Value, new: &Value, path: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => old.iter().for_each(|(key, value)| {
            let found = new.get(key).unwrap_or_else(|| panic!("{path}.{key} has gone"));
            assert_compatible(value, found, &format!("{path}.{key}"));
        }),
        (Value::Array(old), Value::Array(new)) => {
            assert!(new.len() >= old.len(), "{path} is shorter");
            old.iter().zip(new).for_each(|(old, new)| assert_compatible(old, new, &format!("{path}[]")));
        }
        (Value::Null, _) => {}
        (_, Value::Null) if path.ends_with("more_runs") => {}
        _ => assert_eq!(std::mem::discriminant(old), std::mem::discriminant(new), "{path} was {old} and is {new}"),
    }
}

#[test]
fn json_keeps_every_field_of_version_1() {
    need_thp!();
    let old: Value = serde_json::from_str(include_str!("version-1.json")).unwrap();
    let new = json(&["--duet"], &["env", HOLD, &work()]);
    assert_compatible(&old, &new, "");
    for same in ["/version", "/method", "/measures", "/pages", "/arms", "/comparisons/0/metrics/4/metric"] {
        assert_eq!(old.pointer(same).unwrap(), new.pointer(same).unwrap());
    }
}

#[test]
fn the_speedup_follows_from_the_raw_samples() {
    need_thp!();
    let results = json(&["--runs", "7"], &["true"]);
    let speedup = |block: &Value| {
        let time =
            |arm| block.as_array().unwrap().iter().find(|run| run["arm"] == arm).unwrap()["wall_seconds"].as_f64();
        time("stock").unwrap() / time("hugeshim").unwrap()
    };
    let mut speedups: Vec<_> = results["samples"].as_array().unwrap().iter().map(speedup).collect();
    speedups.sort_by(f64::total_cmp);
    assert!((results["comparisons"][0]["speedup"].as_f64().unwrap() - speedups[3]).abs() < 1e-9);
}

#[test]
fn names_stay_text_in_every_format() {
    need_thp!();
    let folder = tempfile::tempdir().unwrap();
    let options = ["--b", "<b>|&\x1b[31m: A=1", "--markdown", "ab.md", "--svg", "ab.svg"];
    let output = common::succeed(ab(&options, &["true", "</text>\n# x"]).current_dir(&folder));
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    let (table, markdown, svg) = (String::from_utf8(output.stdout).unwrap(), read("ab.md"), read("ab.svg"));

    assert!(![&table, &markdown, &svg].iter().any(|text| text.contains('\x1b') || text.contains("\n# x")));
    assert!(
        ["Wall time", "CPU time", "page faults", "95% interval", "speed-up"].iter().all(|word| table.contains(word))
    );
    assert!(markdown.contains(r"| \<b\>\|\&") && !markdown.contains("<b>"), "{markdown}");
    assert!(svg.contains("&lt;b&gt;|&amp;") && !svg.contains("<b>"), "{svg}");
    assert_eq!(svg.matches("<circle").count(), 2 + 1, "a dot for each pair, and one for the median");
}

#[test]
fn a_closed_pipe_loses_no_file_and_a_refusal_spoils_none() {
    need_thp!();
    let file = tempfile::NamedTempFile::new().unwrap();
    let options = ["--json", file.path().to_str().unwrap()];
    let closed = std::io::pipe().unwrap().1;
    let output = ab(&options, &["true"]).stdout(closed).output().unwrap();
    assert!(!String::from_utf8_lossy(&output.stderr).contains("panicked"));
    let written = fs::read_to_string(&file).unwrap();
    assert!(written.contains("\"verdict\""));

    assert!(!ab(&options, &["false"]).output().unwrap().status.success());
    assert_eq!(fs::read_to_string(&file).unwrap(), written);
}
