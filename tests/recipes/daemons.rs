//! distcc and sccache, against their real daemons on the loopback interface.

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::Value;

use crate::common::{NOBODY, have, is_root, stdout, succeed};
use crate::project::{Project, is_under_shim};

const LOOPBACK: &str = "127.0.0.1";

/// A command that is run when the test ends, however it does.
struct Finally(Command);

impl Drop for Finally {
    fn drop(&mut self) {
        let _ = self.0.output();
    }
}

fn free_port() -> String {
    TcpListener::bind((LOOPBACK, 0)).unwrap().local_addr().unwrap().port().to_string()
}

pub fn distcc(blocks: &[String]) {
    let [start, build, report] = blocks else { panic!("{blocks:?}") };
    if !(have("make") && have("distccd")) {
        return;
    }
    let (worker, client, port) = (Project::new(), Project::new(), free_port());
    let network = [("ADDRESS", LOOPBACK), ("CLIENTS", LOOPBACK), ("PORT", &port)];
    let mut daemon = worker.shell(start);
    if is_root() {
        fs::set_permissions(worker.user.folder(), Permissions::from_mode(0o777)).unwrap();
        daemon.uid(NOBODY).gid(NOBODY);
    }
    let _stop = Finally(worker.shell("kill $(< distccd.pid)"));
    succeed(daemon.envs(network));
    // Without its fallback, distcc fails unless the worker has compiled each file.
    succeed(client.shell(&format!("{build}./program")).envs(network).env("DISTCC_FALLBACK", "0"));
    let records = worker.user.read("distccd.jsonl");
    assert!(is_under_shim("cc1", &records) && is_under_shim("cc1plus", &records), "{records}");
    assert!(stdout(&mut worker.shell(report)).contains("cc1plus"));
}

pub fn sccache(blocks: &[String]) {
    let [with_make, with_cargo] = blocks else { panic!("{blocks:?}") };
    if have("make") && have("sccache") {
        assert_server_compiles_under_shim(with_make, "cc1plus", 2);
        assert_server_compiles_under_shim(with_cargo, "rustc", 1);
    }
}

/// The server has no shim of its own, and builds with and without it share their `files` in its cache.
fn assert_server_compiles_under_shim(script: &str, compiler: &str, files: u64) {
    let project = Project::new();
    project.user.write("sccache.toml", "");
    let settings = format!("export SCCACHE_SERVER_PORT={} SCCACHE_CONF=$PWD/sccache.toml\n", free_port());
    let shell = |script: &str| project.shell(&format!("{settings}{script}"));
    let count = |name: &str| -> u64 {
        let stats: Value = stdout(&mut shell("sccache --show-stats --stats-format json")).parse().unwrap();
        stats["stats"][name]["counts"].as_object().unwrap().values().filter_map(Value::as_u64).sum()
    };
    let _stop = Finally(shell("sccache --stop-server"));
    succeed(&mut shell("sccache --start-server"));
    succeed(&mut shell(&script.replace("hugeshim ", "")));
    // cargo keeps what it has asked rustc, so from here on only the server runs a compiler.
    succeed(&mut shell(&format!("rm -rf *.o $CARGO_TARGET_DIR/release; {script}")));
    assert_eq!((count("cache_misses"), count("cache_hits")), (files, files));
    project.assert_reaches(
        &[compiler],
        &format!("{settings}sed -i 's/ 2;/ 3;/' two.cpp src/lib.rs; rm -f two.o; {script}"),
    );
    assert_eq!(count("cache_misses"), files + 1);
}
