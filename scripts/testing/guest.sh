# shellcheck shell=bash disable=SC2154 # common.sh sets `repository` and `scratch`.
# Boots guests under qemu's software emulation. A guest sees this machine's files read-only, and has no network.

# What it takes to mount the host's files and to read a disk, each after those that it depends on.
MODULES=(
    virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci virtio_blk
    netfs fscache 9pnet 9pnet_virtio 9p overlay
)
DEADLINE=7200

# The guest. A scenario overrides these with `local`.
# A folder with `vmlinuz` and those of the modules that are not built in.
kernel=$repository/target/kernel-6.1
qemu=(qemu-system-x86_64)
console=ttyS0
cpus=1
memory=4G
busybox=/bin/busybox
root=/

# unpack_kernel PACKAGE_FILE: fills $kernel from a Debian package.
unpack_kernel() {
    local module unpacked=$scratch/kernel
    mkdir -p "$kernel" "$unpacked"
    dpkg-deb --extract "$1" "$unpacked"
    for module in "${MODULES[@]}"; do
        find "$unpacked" \( -name "$module.ko" -o -name "$module.ko.xz" \) -exec cp {} "$kernel" \;
    done
    find "$kernel" -name '*.ko.xz' -exec xz -df {} +
    cp "$unpacked"/boot/vmlinuz-* "$kernel/vmlinuz"
    rm -r "$unpacked"
}

# need_kernel PATTERN: unless $kernel is there, fills it from apt's newest package with such a name.
need_kernel() {
    [[ -e $kernel/vmlinuz ]] && return
    local package
    package=$(apt-cache search --names-only "$1" | cut -d ' ' -f 1 | sort -V | tail -n 1)
    [[ -n $package ]] || die "apt offers no kernel like $1; it needs Debian 12's sources and an 'apt-get update'"
    (cd "$scratch" && apt-get -qq -o APT::Sandbox::User=root download "$package")
    unpack_kernel "$scratch/$package"_*.deb
}

need_default_guest() {
    [[ $(uname -m) == x86_64 ]] || die "the guest runs this machine's programs, so it needs x86-64"
    need qemu-system-x86_64:qemu-system-x86 /usr/share/doc/busybox-static:busybox-static cpio:cpio
    need_kernel '^linux-image-6\.1\.0-[0-9]+-amd64$'
}

# test_program NAME [ARGUMENT...]: prints the path of a test program, after a run on this machine. That compiles its C
# programs, which would take many minutes under emulation.
test_program() {
    cargo test --color never --test "$1" -- "${@:2}" > "$scratch/host" 2>&1 ||
        die "the tests fail on this machine's own kernel"$'\n'"$(< "$scratch/host")"
    sed -n 's/^ *Running .* (\(.*\))$/\1/p' "$scratch/host"
}

make_initramfs() {
    local files module
    files=$(mktemp -dp "$scratch")
    cp "$busybox" "$files/busybox"
    cp "$repository/scripts/testing/guest-init" "$files/init"
    for module in "${MODULES[@]}"; do
        [[ ! -e $kernel/$module.ko ]] || { cp "$kernel/$module.ko" "$files" && echo "$module.ko"; }
    done > "$files/modules"
    printf 'set -e\ncd %q\nexport PATH=%q\n%s\n' "$repository" "$PATH" "$1" > "$files/tests"
    (cd "$files" && find . | cpio --quiet --create --format newc) > "$scratch/initramfs.cpio"
}

# boot NAME THP_MODE COMMANDS [KERNEL_ARGUMENT...]: runs the bash commands in the repository's folder, and passes if
# they all succeed. Lines that start with "guest:" are shown.
boot() {
    local name=$1 mode=$2 log=$kernel/$1.log
    make_initramfs "$3"
    timeout --foreground "$DEADLINE" "${qemu[@]}" -accel tcg -smp "$cpus" -m "$memory" -nodefaults -no-reboot \
        -display none -serial "file:$log" -kernel "$kernel/vmlinuz" -initrd "$scratch/initramfs.cpio" \
        -append "console=$console loglevel=1 panic=-1 mitigations=off transparent_hugepage=$mode ${*:4}" \
        -virtfs "local,path=$root,mount_tag=host,security_model=none,readonly=on,multidevs=remap" || true
    if grep -aq "^guest: .*\[$mode\]" "$log" && grep -aq '^guest: passed' "$log"; then
        grep -aoE '(guest:|SKIPPED|test result:) .*' "$log"
        passed "$name"
    else
        grep -av '\.\.\. ok' "$log" || true
        failed "$name; the console's output is in $log"
    fi
}
