# shellcheck shell=bash disable=SC2034,SC2154 # kernel-test and guest.sh share their variables.
# The hazard tests and tests/page_sizes.rs on AArch64 and Linux 6.12, with each size of base page.

# shellcheck source=scripts/testing/aarch64.sh
source "$repository/scripts/testing/aarch64.sh"
scenarios+=(aarch64_4k aarch64_16k aarch64_64k)

GUEST_PACKAGES=(
    bash busybox-static coreutils dash fakeroot findutils grep sed util-linux
    libasan8 libjemalloc2 liblsan0 libmimalloc2.0 libtsan2
)

# fetch_arm64_kernel FLAVOUR
fetch_arm64_kernel() {
    download_arm64 trixie "$scratch/$1" "linux-image-$1"
    unpack_kernel "$scratch/$1"/linux-image-[0-9]*.deb
}

build_64k_kernel() {
    local tree=$scratch/linux
    local make=(make -sC "$tree" -j "$(nproc)" ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-)
    need make:make bc:bc bison:bison flex:flex
    mkdir -p "$tree" "$kernel"
    (cd "$scratch" && apt-get -qq -o APT::Sandbox::User=root download linux-source-6.12)
    dpkg-deb --fsys-tarfile "$scratch"/linux-source-*.deb | tar -xO --wildcards '*/linux-source-*.tar.xz' |
        tar -xJC "$tree" --strip-components=1
    "${make[@]}" tinyconfig > /dev/null
    cat scripts/testing/aarch64.config >> "$tree/.config"
    "${make[@]}" olddefconfig 2> /dev/null
    "${make[@]}" Image
    mv "$tree/arch/arm64/boot/Image" "$kernel/vmlinuz"
}

# Prints the paths of the test programs.
build_aarch64_tests() {
    cargo test --color never --no-run --test page_sizes --test hazards 2> "$scratch/build" ||
        die "the tests do not build"$'\n'"$(< "$scratch/build")"
    sed -n 's/^ *Executable .* (\(.*\))$/\1/p' "$scratch/build" | xargs -d '\n' realpath
}

# fill_root FILE...: completes the guest's files. The tests know these by their paths on this machine.
fill_root() {
    mkdir -p "$root"/{proc,sys,dev,tmp}
    chmod 1777 "$root/tmp"
    ln -sf fakeroot-sysv "$root/usr/bin/fakeroot"
    cp --remove-destination scripts/testing/guest-cc "$root/usr/bin/cc"
    cp -ruL --parents "$@" "$repository/c-tests" "$root"
}

# Answers guest-cc's requests in FOLDER, since compiling under emulation would take an hour.
serve_compiler() {
    local request words
    local paths=(-idirafter "$root/usr/include" -L /usr/aarch64-linux-gnu/lib -L "$root/usr/lib/aarch64-linux-gnu")
    while sleep 0.1 && [[ -d $scratch ]]; do
        for request in "$1"/*.request; do
            [[ -e $request ]] || continue
            mapfile -d '' words < "$request"
            rm "$request"
            aarch64-linux-gnu-gcc "${words[@]}" "${paths[@]}" \
                > "$request.output" 2>&1 && echo 0 > "$request.part" || echo 1 > "$request.part"
            mv "$request.part" "$request.status"
        done
    done
}

# on_aarch64 SIZE FOLIO GET_KERNEL...: FOLIO is the size of multi-size THP, in KiB, that page_sizes.rs also runs with.
on_aarch64() {
    local kernel=$cross/kernel-$1 root=$cross/root console=ttyAMA0 cpus=2 memory=8G hazards sizes server
    local busybox=$root/bin/busybox enabled=/sys/kernel/mm/transparent_hugepage/hugepages-$2kB/enabled
    need qemu-system-aarch64:qemu-system-arm cpio:cpio
    # The other scenarios keep the host's toolchain.
    local -x PATH=$PATH CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$repository/target} CARGO_BUILD_TARGET
    build_for_aarch64
    [[ -e $kernel/vmlinuz ]] || "${@:3}"
    need_arm64_root "$root" "${GUEST_PACKAGES[@]}"
    build_aarch64_tests > "$scratch/programs"
    { read -r hazards && read -r sizes; } < "$scratch/programs"
    local built=${hazards%/debug/*}
    fill_root "$hazards" "$sizes" "$built"/debug/{hugeshim,build/hugeshim-*/out/library/"$TRIPLE"/preload/libhugeshim.so}

    local compiled=$built/tmp/c requests=$built/tmp/c/requests-$1
    rm -rf "$requests"
    mkdir -p "$requests"
    # The clock counts instructions. Otherwise the time that qemu takes to translate them would empty the shim's account.
    # It counts those of both CPUs, so the tests of the policy keep to one.
    local qemu=(qemu-system-aarch64 -machine virt -cpu neoverse-n1 -icount shift=0
        -virtfs "local,path=$compiled,mount_tag=compiled,security_model=none")
    serve_compiler "$requests" &
    server=$!
    boot "aarch64_$1" madvise "
        export PATH=/usr/bin:/bin CC_REQUESTS=${requests@Q} HAZARDS_OWN_KERNEL_ONLY=1
        mkdir -p ${compiled@Q}
        /busybox mount -t 9p -o trans=virtio,cache=mmap,msize=512000 compiled ${compiled@Q}
        status=0
        for mode in never always madvise; do
            echo \$mode > $enabled
            echo guest: multi-size THP of $2 KiB: \$mode
            taskset 1 ${sizes@Q} --color never --ignored --nocapture \$done ${filter[*]@Q} || status=1
            done='--skip on_any_pages'
        done
        ${hazards@Q} --color never --skip configure_script --skip glibc_2_17 ${filter[*]@Q}
        exit \$status" init_on_alloc=0
    kill "$server"
}

scenario_aarch64_4k() { on_aarch64 4k 64 fetch_arm64_kernel arm64; }
scenario_aarch64_16k() { on_aarch64 16k 2048 fetch_arm64_kernel arm64-16k; }
scenario_aarch64_64k() { on_aarch64 64k 2048 build_64k_kernel; }
