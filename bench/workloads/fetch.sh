#!/bin/sh
# Usage: fetch.sh LIST FOLDER
# Has cargo unpack crates into FOLDER. Each line of LIST gives a name, a version and the SHA-256 of the archive.
set -eu
list=$1 folder=$2
project=$folder.project

rm -rf "$folder" "$project"
mkdir "$project"
{
    printf '%s\n' '[workspace]' '[package]' 'name = "fetch"' 'edition = "2021"' '[lib]' 'path = "lib.rs"' '[dependencies]'
    awk '{ printf "%s = \"=%s\"\n", $1, $2 }' "$list"
} >"$project/Cargo.toml"
cargo vendor --quiet --respect-source-config --manifest-path "$project/Cargo.toml" "$project/vendor" >/dev/null

# cargo has checked each archive against the sum in the lock file.
while read -r name version sum; do
    grep -qxF "checksum = \"$sum\"" "$project/Cargo.lock" || {
        echo "fetch.sh: $name $version does not have the checksum in $list" >&2
        exit 1
    }
done <"$list"
mv "$project/vendor" "$folder"
rm -r "$project"
