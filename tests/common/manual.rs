//! Runs the manual's commands as they are written, with an installed package on the PATH.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;

use super::{LAUNCHER, install, launcher, stdout, stock, succeed};

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

/// A heading of any level, and what follows it up to the next.
#[derive(Default)]
pub struct Section {
    pub heading: String,
    pub prose: String,
    /// The language and the text of each fenced block.
    pub blocks: Vec<(String, String)>,
}

/// The sections of a page, such as `docs/recipes.md`.
pub fn sections(page: &str) -> Vec<Section> {
    let text = fs::read_to_string(Path::new(CHECKOUT).join(page)).unwrap();
    let (mut sections, mut lines) = (Vec::<Section>::new(), text.lines());
    while let Some(line) = lines.next() {
        if line.starts_with('#') {
            sections.push(Section { heading: line.trim_start_matches('#').trim().into(), ..Section::default() });
            continue;
        }
        let section = sections.last_mut().expect("a page starts with its title");
        if let Some(language) = line.strip_prefix("```") {
            let block = lines.by_ref().take_while(|line| *line != "```").flat_map(|line| [line, "\n"]).collect();
            section.blocks.push((language.into(), block));
        } else {
            section.prose.extend([line, " "]);
        }
    }
    sections
}

/// The fenced blocks in one language under a heading. There must be some.
pub fn blocks(page: &str, heading: &str, language: &str) -> Vec<String> {
    let all = sections(page).into_iter().filter(|section| section.heading == heading).flat_map(|it| it.blocks);
    let blocks: Vec<_> = all.filter(|(found, _)| found == language).map(|(_, text)| text).collect();
    assert!(!blocks.is_empty(), "{page} has no {language} block under {heading:?}");
    blocks
}

/// A user who has unpacked the tarball, and has an empty folder to work in.
pub struct User(TempDir);

impl User {
    pub fn with_package() -> Self {
        // Sandboxes replace /tmp, where nobody installs a package.
        let user = Self(tempfile::tempdir_in("/var/tmp").unwrap());
        fs::set_permissions(&user.0, Permissions::from_mode(0o755)).unwrap();
        install(LAUNCHER, &user.prefix().join("bin/hugeshim"));
        let extract = |arguments: &[&str]| stdout(launcher().args(arguments).env("HUGESHIM_LIB_DIR", user.0.path()));
        extract(&["env", "--allocator", "mimalloc"]);
        let library = PathBuf::from(extract(&["lib", "--allocator", "mimalloc"]).trim_end());
        fs::create_dir(user.prefix().join("lib")).unwrap();
        fs::rename(library.parent().unwrap(), user.prefix().join("lib/hugeshim")).unwrap();
        fs::create_dir(user.folder()).unwrap();
        user
    }

    /// Holds `bin/hugeshim` and `lib/hugeshim/`.
    pub fn prefix(&self) -> PathBuf {
        self.0.path().join("prefix")
    }

    /// Where the user's commands start.
    pub fn folder(&self) -> PathBuf {
        self.0.path().join("work")
    }

    /// Copies in what a folder of the checkout holds, such as `examples`.
    pub fn copy(&self, project: &str) {
        succeed(stock("cp").arg("-rT").arg(Path::new(CHECKOUT).join(project)).arg(self.folder()));
    }

    pub fn write(&self, file: &str, text: &str) {
        let path = self.folder().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder().join(file)).unwrap_or_else(|error| panic!("{file}: {error}"))
    }

    /// The user's shell, which stops at the first command that fails.
    pub fn shell(&self, script: &str) -> Command {
        let path = format!("{}/bin:{}", self.prefix().display(), std::env::var("PATH").unwrap());
        let mut shell = stock("bash");
        shell.args(["-eo", "pipefail", "-c", script]).current_dir(self.folder()).env("PATH", path);
        shell
    }

    /// Runs the `sh` blocks under a heading, in one shell. They must succeed.
    pub fn follow(&self, page: &str, heading: &str) -> Output {
        succeed(&mut self.shell(&blocks(page, heading, "sh").concat()))
    }
}
