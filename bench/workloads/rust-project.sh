#!/bin/sh
# Usage: rust-project.sh FOLDER CRATE...
# Makes an empty library that depends on the crates, and takes them from the folder `vendor` beside it.
set -eu
folder=$1
shift

rm -rf "$folder"
mkdir -p "$folder/.cargo"
cd "$folder"
printf '%s\n' '[source.crates-io]' 'replace-with = "vendored"' '[source.vendored]' 'directory = "../vendor"' \
    >.cargo/config.toml
{
    printf '%s\n' '[workspace]' '[package]' 'name = "ten"' 'edition = "2021"' '[lib]' 'path = "lib.rs"' '[dependencies]'
    printf '%s = "*"\n' "$@"
} >Cargo.toml
touch lib.rs
cargo generate-lockfile --quiet --offline
