//! Part of the build script. It compiles mimalloc from its crate once, and links it twice: as an ordinary replacement
//! for malloc, and on standby for the shim to start.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const HERE: &str = "src/bin/hugeshim/mimalloc";

/// Those of mimalloc's own release build, with two changes.
const FLAGS: &[&str] = &[
    "-D_GNU_SOURCE",
    "-DNDEBUG",
    "-DMI_DEBUG=0",
    "-DMI_MALLOC_OVERRIDE=1",
    "-DMI_SHARED_LIB=1",
    "-DMI_SHARED_LIB_EXPORT=1",
    "-fvisibility=hidden",
    "-ftls-model=initial-exec",
    "-fno-builtin-malloc",
    "-fno-semantic-interposition",
    "-pthread",
    // Built as C, its `new` would abort in place of throwing. The C++ library's own calls malloc.
    "-DMI_NO_OVERRIDE_CXX=1",
    // No constructor: each link chooses how it starts.
    "-DMI_PRIM_HAS_PROCESS_ATTACH=1",
];

pub fn build() {
    println!("cargo::rerun-if-changed={HERE}");
    let path = |name| PathBuf::from(env::var_os(name).unwrap_or_else(|| panic!("cargo sets {name}")));
    let include = path("DEP_MIMALLOC_INCLUDE");
    let sources = include.parent().expect("the headers are beside the sources");
    let compiler = cc::Build::new().opt_level(3).debug(false).warnings(false).inherit_rustflags(false).get_compiler();

    // The script runs again after every change to the library, and this would be most of its time.
    let mut hasher = DefaultHasher::new();
    let ours = (
        include_str!("build.rs"),
        include_str!("standby.c"),
        include_str!("standby.map"),
        include_str!("ordinary.map"),
    );
    (sources, compiler.path(), compiler.args(), ours).hash(&mut hasher);
    let folder = path("OUT_DIR").join(format!("mimalloc-{:x}", hasher.finish()));
    println!("cargo::rustc-env=MIMALLOC_BUILD={}", folder.display());
    if folder.join("LICENSE").exists() {
        return;
    }
    fs::create_dir_all(&folder).expect("OUT_DIR can be written");

    let run = |output: &str, arguments: &dyn Fn(&mut Command) -> &mut Command| {
        let mut command = compiler.to_command();
        arguments(command.args(FLAGS).arg("-I").arg(&include).arg("-o").arg(folder.join(output)));
        assert!(command.status().expect("the C compiler starts").success(), "mimalloc did not build: {command:?}");
    };
    run("mimalloc.o", &|cc| cc.arg("-I").arg(sources.join("src")).arg("-c").arg(format!("{HERE}/standby.c")));
    let link = |output, exports, arguments: &[&str]| {
        let exports = format!("-Wl,--version-script={HERE}/{exports}");
        let common = ["-shared", "-s", "-Wl,-z,defs,-z,nodelete,-Bsymbolic-functions,--gc-sections"];
        run(output, &|cc| cc.args(common).arg(&exports).args(arguments).arg(folder.join("mimalloc.o")));
    };
    link(
        "libmimalloc.so.3",
        "ordinary.map",
        &["-Wl,-soname,libmimalloc.so.3,-init,_mi_auto_process_init,-fini,_mi_auto_process_done"],
    );
    link("libhugeshim-standby.so", "standby.map", &[]);
    fs::copy(sources.join("LICENSE"), folder.join("LICENSE")).expect("mimalloc has a licence");
}
