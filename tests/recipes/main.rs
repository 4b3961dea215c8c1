//! docs/recipes.md, run as it is written.

#[path = "../common/mod.rs"]
mod common;

use common::manual::User;
use common::stdout;

#[test]
fn the_package_uses_its_own_library() {
    let user = User::with_package();
    let library = user.prefix().join("lib/hugeshim/libhugeshim.so");
    assert_eq!(stdout(&mut user.shell("hugeshim lib")).trim_end(), library.to_str().unwrap());
    assert!(!common::manual::blocks("docs/recipes.md", "make", "sh")[0].contains("```"));
}
