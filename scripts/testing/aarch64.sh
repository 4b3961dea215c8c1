# shellcheck shell=bash disable=SC2154 # common.sh sets `repository` and `scratch`.
# Builds for AArch64 on another architecture. What is fetched goes under target/.

cross=$repository/target/aarch64
TRIPLE=aarch64-unknown-linux-gnu
# The compiler and its library must be of one release.
CONDA_RUST=1.94.0

# Makes cargo build for AArch64, in this shell. Without rustup's target, it takes a toolchain from conda-forge.
build_for_aarch64() {
    local conda
    need aarch64-linux-gnu-gcc:gcc-aarch64-linux-gnu /usr/aarch64-linux-gnu/lib/libc.a:libc6-dev-arm64-cross
    export CARGO_BUILD_TARGET=$TRIPLE CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
    [[ -d $(rustc --print target-libdir --target $TRIPLE) ]] && return
    if [[ ! -d $cross/rust/lib/rustlib/$TRIPLE ]]; then
        conda=$(command -v micromamba || command -v mamba || command -v conda) ||
            die "Rust has no library for AArch64; run 'rustup target add $TRIPLE'"
        "$conda" create --quiet --yes --prefix "$cross/rust" --override-channels --channel conda-forge \
            "rust=$CONDA_RUST" "rust-std-$TRIPLE=$CONDA_RUST" >&2
    fi
    # Two compilers that share a folder would rebuild each other's work.
    export PATH=$cross/rust/bin:$PATH CARGO_TARGET_DIR=$cross/build
}

# download_arm64 SUITE FOLDER PACKAGE...: fetches Debian's packages and what they need, with an apt state of its own.
download_arm64() {
    local state=$cross/apt-$1 keyring=/usr/share/keyrings/debian-archive-keyring.gpg
    local apt=(apt-get -qq -o "Dir::State=$state" -o Dir::State::status=/dev/null -o "Dir::Cache=$state"
        -o "Dir::Cache::Archives=$2" -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=-
        -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User=root)
    need "$keyring:debian-archive-keyring"
    mkdir -p "$state/lists/partial" "$2/partial"
    echo "deb [signed-by=$keyring] ${DEBIAN_MIRROR:-http://deb.debian.org/debian} $1 main" > "$state/sources.list"
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends "${@:3}"
}

# need_arm64_root FOLDER PACKAGE...: unless the folder is there, unpacks Debian 12's packages and what they need in it.
need_arm64_root() {
    [[ -d $1 ]] && return
    local work package
    work=$(mktemp -dp "$scratch")
    download_arm64 bookworm "$work" "${@:2}"
    for package in "$work"/*.deb; do dpkg-deb --extract "$package" "$work/root"; done
    mv "$work/root" "$1"
}
