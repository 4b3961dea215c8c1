//! What the integration tests share: the real library, compiled C programs and clean commands.
#![allow(dead_code, reason = "each test binary uses its own part")]

pub mod cgroup;
pub mod counts;
pub mod manual;
pub mod shapes;

use std::ffi::OsStr;
use std::fs::Permissions;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

pub const LIBRARY: &str = env!("LIBHUGESHIM_SO");
pub const LAUNCHER: &str = env!("CARGO_BIN_EXE_hugeshim");
pub const NOBODY: u32 = 65534;
pub const MIB: u64 = 1 << 20;
/// The exit status with which a C test says that this host cannot run it. It prints the reason on stdout.
pub const SKIPPED: i32 = 77;

/// The library that `shimmed` preloads: this build's, unless `TESTED_LIBRARY` names another.
pub fn tested_library() -> PathBuf {
    std::env::var_os("TESTED_LIBRARY").map_or(LIBRARY.into(), PathBuf::from)
}

/// An empty file for `HUGESHIM_REPORT`, which a program can still write after it has changed its user.
pub fn report_file() -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_permissions(Permissions::from_mode(0o622)).unwrap();
    file
}

/// Says that the current test cannot run here. It writes past the harness, which would hide `eprintln!`.
pub fn skip(reason: &str) {
    let thread = std::thread::current();
    // One write keeps the line whole for scripts/test, whatever other tests print.
    let line = format!("SKIPPED {}: {}\n", thread.name().unwrap_or("test"), reason.trim().replace('\n', " "));
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

pub fn thp_mode_is(mode: &str) -> bool {
    let modes = std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled").unwrap_or_default();
    modes.contains(&format!("[{mode}]"))
}

/// Whether this host gives out huge pages.
pub fn host_has_thp() -> bool {
    thp_mode_is("always") || thp_mode_is("madvise")
}

pub fn huge_page() -> u64 {
    let size = std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size");
    size.map_or(2 * MIB, |size| size.trim().parse().unwrap())
}

/// Whether a program of some dozens of MiB gets huge pages under this policy. If they are too large, it gets batches.
pub fn huge_pages_fit(policy: &str) -> bool {
    huge_page() <= if policy == "always" { 32 * MIB } else { 2 * MIB }
}

/// Like `host_has_thp`, for a test that needs them. If there are none, it is reported as skipped.
pub fn have_thp() -> bool {
    let available = host_has_thp();
    if !available {
        skip("transparent huge pages are not available");
    }
    available
}

/// Whether `program` is on the PATH. If not, the test is reported as skipped.
pub fn have(program: &str) -> bool {
    let found = std::env::split_paths(&std::env::var_os("PATH").unwrap()).any(|folder| folder.join(program).exists());
    if !found {
        skip(&format!("{program} is not installed"));
    }
    found
}

pub fn is_root() -> bool {
    std::fs::metadata("/proc/self").unwrap().uid() == 0
}

/// Whether sudo is there, and will ask for no password. If not, the test is reported as skipped.
pub fn have_sudo() -> bool {
    if !is_root() {
        skip("sudo may ask any user but root for a password");
    }
    is_root() && have("sudo")
}

/// Whether bubblewrap can make a sandbox here. If not, the test is reported as skipped.
pub fn have_bwrap() -> bool {
    let trial = stock("bwrap").args(["--ro-bind", "/", "/", "--proc", "/proc", "--unshare-all", "true"]).output();
    let works = trial.is_ok_and(|output| output.status.success());
    if !works {
        skip("bwrap is not installed, or may not make namespaces");
    }
    works
}

/// A command with no preload and none of our settings, except one that keeps launchers from the user's ledger.
pub fn stock(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_remove("LD_PRELOAD").env_remove("GLIBC_TUNABLES");
    for spec in hugeshim::settings::TABLE {
        command.env_remove(spec.variable);
    }
    command.env("HUGESHIM_LEDGER", "off");
    command
}

/// A command under the bare library, with `HUGESHIM` set to `policy`.
pub fn shimmed(program: impl AsRef<OsStr>, policy: &str) -> Command {
    let mut command = stock(program);
    command.env("LD_PRELOAD", tested_library()).env("HUGESHIM", policy);
    command
}

/// The launcher. It extracts its library to the usual place, since it may not trust the folders above a checkout.
pub fn launcher() -> Command {
    stock(LAUNCHER)
}

/// Runs a command that must succeed.
pub fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{command:?}: {}\n{stdout}\n{stderr}", output.status);
    output
}

pub fn stdout(command: &mut Command) -> String {
    String::from_utf8(succeed(command).stdout).unwrap()
}

/// Copies a program by another process. A descriptor of ours could leak into a fork, and make the copy too busy to run.
pub fn install(program: impl AsRef<Path>, to: &Path) {
    succeed(stock("install").arg("-D").arg(program.as_ref()).arg(to));
}

/// Builds `c-tests/NAME.c` as a program.
pub fn compile(name: &str) -> PathBuf {
    compile_with("cc", name, &[])
}

/// Builds `c-tests/NAME.c` with another compiler or more flags. The result's file name is the source's stem.
pub fn compile_with(compiler: &str, name: &str, flags: &[&str]) -> PathBuf {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("c-tests");
    let source = sources.join(name).with_extension("c");
    let mut hasher = DefaultHasher::new();
    (compiler, flags, std::fs::read(&source).unwrap()).hash(&mut hasher);
    for folder in [&sources, &sources.join("preload"), &sources.join("preload/wrappers"), source.parent().unwrap()] {
        let files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        for header in files.filter(|file| file.extension().is_some_and(|extension| extension == "h")) {
            std::fs::read(header).unwrap().hash(&mut hasher);
        }
    }
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("c/{:x}", hasher.finish()));
    let built = folder.join(source.file_stem().unwrap());
    if !built.exists() {
        std::fs::create_dir_all(&folder).unwrap();
        let scratch = tempfile::tempdir_in(&folder).unwrap();
        let output = scratch.path().join("out");
        let mut cc = stock(compiler);
        // Without -fno-builtin the compiler removes allocations whose results go unused.
        cc.args(["-O1", "-g", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", "-fno-builtin", "-pthread", "-I"]);
        succeed(cc.arg(&sources).arg(&source).arg("-o").arg(&output).args(flags));
        // A link, unlike a rename, never replaces a file that another test is already running.
        assert!(std::fs::hard_link(&output, &built).is_ok() || built.exists());
    }
    built
}
