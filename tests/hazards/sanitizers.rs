//! Sanitized programs start under the library, and still catch a planted bug.

use crate::case::{ALWAYS, AUTO, Case};
use crate::common;
use crate::outcome::Outcome;

fn still_catches(sanitizer: &str, program: &str, finding: &str) {
    let runtime = format!("lib{}san.a", &sanitizer[..1]);
    let found = common::succeed(common::stock("cc").arg(format!("-print-file-name={runtime}"))).stdout;
    if !found.starts_with(b"/") {
        return common::skip(&format!("the compiler has no {runtime}"));
    }
    // The shim comes before a shared runtime, and after one that is linked in.
    let (sanitize, link_in) =
        (format!("-fsanitize={sanitizer}"), format!("-static-{}", runtime.trim_end_matches(".a")));
    for flags in [&[&*sanitize][..], &[&sanitize, &link_in]] {
        let case = Case::new(common::compile_with("cc", &format!("preload/{program}"), flags));
        // The report names addresses, so it cannot be compared whole.
        let caught = |outcome: &Outcome| outcome.stderr.contains(finding) && outcome.stderr.contains(" planted ");
        let stock = case.stock();
        if !caught(&stock) {
            common::skip(&format!("{flags:?} fails without the shim: {}", stock.stderr.lines().next().unwrap_or("")));
            continue;
        }
        for variant in [AUTO, ALWAYS] {
            let outcome = Outcome::of(&mut case.shimmed(variant));
            assert!(caught(&outcome), "{flags:?}, {variant:?}: {}", outcome.stderr);
            assert_eq!(outcome.status, stock.status);
        }
    }
}

#[test]
fn address() {
    still_catches("address", "planted_overflow", "heap-buffer-overflow");
}

#[test]
fn thread() {
    still_catches("thread", "planted_race", "data race");
}

#[test]
fn leak() {
    still_catches("leak", "planted_leak", "detected memory leaks");
}
