# shellcheck shell=bash
# What the scripts share. Sourcing it sets `repository` and `scratch`, and clears the variables that steer the shim.

repository=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
for variable in LD_PRELOAD GLIBC_TUNABLES "${!HUGESHIM@}"; do
    # A user without a usable home needs this one.
    [[ $variable == HUGESHIM_LIB_DIR ]] || unset "$variable"
done
export LC_ALL=C.UTF-8
failures=0

die() {
    echo "${0##*/}: $*" >&2
    exit 2
}

# Prints the comment at the top of the script.
usage() { sed -n '2,/^[^#]/s/^# \?//p' "$0"; }

passed() { echo "ok      $*"; }

failed() {
    echo "FAILED  $*"
    failures=$((failures + 1))
}

finish() {
    echo "$failures failed, in $SECONDS s"
    exit $((failures > 0))
}

# need THING:PACKAGE...: installs the Debian package of each command or path that is missing.
need() {
    local pair missing=() sudo=()
    for pair; do
        [[ -n $(compgen -G "${pair%:*}" || type -P "${pair%:*}") ]] || missing+=("${pair#*:}")
    done
    ((${#missing[@]} > 0)) || return 0
    type -P apt-get > /dev/null || die "install the equivalent of these Debian packages: ${missing[*]}"
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" apt-get update -qq
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
}

# Sets `launcher`, and `library` to a copy that other users can load too.
build_shim() {
    (cd "$repository" && cargo build --quiet)
    launcher=$(cd "$repository" && realpath "${CARGO_TARGET_DIR:-target}/debug/hugeshim")
    library=$scratch/libhugeshim.so
    chmod 755 "$scratch"
    install -m 644 "$("$launcher" lib)" "$library"
}

# choose ARRAY WORD...: keeps the entries that contain one of the words, or all if there are no words.
choose() {
    local -n entries=$1
    local word all=("${entries[@]}")
    shift
    (($# > 0)) || return 0
    for word; do
        [[ ${all[*]} == *"${word,,}"* ]] || die "nothing is called '$word'; see --help"
    done
    mapfile -t entries < <(printf '%s\n' "${all[@]}" | grep -iF "$(printf '%s\n' "$@")")
}

# expect_active NAME REPORT: a comparison means nothing if the shim was never loaded.
expect_active() {
    grep -qE '"state": ?"(active|thp-[a-z]+)"' "$2" || failed "$1: no process reported that it ran under the shim"
}
