# shellcheck shell=bash disable=SC2016,SC2154 # `try` sets the variables.
# What the cases are written in. Each of the first four takes words that must be in the printed remedy.

# Succeeds in the run that follows the remedy.
following() { [[ $PHASE == after ]] && echo "$1" >> "$NOTES/words"; }
# The words are a command, or set a variable.
obey() { ! following "$1" || { set -a && eval "$1" && set +a; }; }
# The words are flags.
flags() { ! following "$1" || echo "$1"; }
# either WORDS BEFORE AFTER: the words tell a person what to change.
either() { if following "$1"; then echo "$3"; else echo "$2"; fi; }

# The remedy must also put most of the memory on huge pages.
gains() { touch "$NOTES/gains"; }

skip() { echo "$*" && exit 77; }
need() { type -P "$1" > /dev/null || skip "$1 is not installed"; }
need_root() { ((EUID == 0)) || skip "it needs root"; }
need_step() { steps "$1" || skip "the kernel refuses $1"; }

# build NAME [SOURCE [FLAG...]]: puts a program on the PATH.
build() {
    local flags=(-O1 -Wall -Wextra -Werror -D_GNU_SOURCE -fno-builtin -fno-toplevel-reorder -pthread "${@:3}")
    [[ -e $programs/$1 ]] || flock "$programs" sh -c '[ -e "$0" ] || { "$@" -o "$0.new" && mv "$0.new" "$0"; }' \
        "$programs/$1" "${CC:-cc}" "$sources/${2:-$1}.c" "${flags[@]}" || skip "${CC:-cc} ${*:3} does not work here"
}

summary() { hugeshim run --summary "$@"; }

# Starts a program that prints a line and then waits for its input to end, and sets `pid`.
start() {
    mkfifo input output
    "$@" < input > output &
    pid=$!
    exec 8> input 9< output
    read -ru 9
}

status() { start "$@" && hugeshim status "$pid"; }

need_attach() { ! grep -q attach- <<< "$(hugeshim attach --dry-run $$ 2>&1)" || skip "this user may not attach"; }
attached() { need_attach && start "$@" && hugeshim attach --once "$pid" > /dev/null && hugeshim status "$pid"; }

# Starts the case again in a mount namespace of its own.
isolate() {
    [[ ! -v ISOLATED ]] || return 0
    unshare -Urm true || skip "cannot make a mount namespace"
    ISOLATED=1 exec unshare -Urm "$here/try" "${arguments[@]}"
}

# fake FOLDER [FILE TEXT]...: hides the kernel's folder, so that a remedy cannot change this machine.
fake() {
    local folder=$1 at
    isolate
    mount -t tmpfs none "$folder" || skip "cannot mount on $folder"
    for ((at = 2; at < $#; at += 2)); do echo "${*:at+1:1}" > "$folder/${!at}"; done
}

THP=/sys/kernel/mm/transparent_hugepage
fake_thp() { fake $THP hpage_pmd_size 2097152 enabled "[$1]" shmem_enabled '[never]'; }
# The kernel shows the word that was written in brackets.
obey_in_thp() { obey "$1" && sed -i 's/^[a-z]*$/[&]/' $THP/*enabled; }

# Succeeds once the remedy has asked a fake kernel to compact its memory.
compacted() {
    fake /proc/sys/vm compact_memory 0
    obey 'echo 1 > /proc/sys/vm/compact_memory'
    grep -q 1 /proc/sys/vm/compact_memory
}

# doctor_on KERNEL: with the answers to its probes that c-tests/explain/kernel.c gives for that name.
doctor_on() { build kernel.so kernel -shared -fPIC && KERNEL=$1 LD_PRELOAD=$programs/kernel.so hugeshim doctor; }
