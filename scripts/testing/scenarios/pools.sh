# shellcheck shell=bash disable=SC2034,SC2154 # kernel-test and guest.sh share their variables.
# HUGESHIM_POOL on Linux 6.1 with THP never unless stated: real programs, and the hazard tests with a pool in three states.

scenarios+=(pool_programs pool_remedies pool_full pool_empty pool_emptied pool_beside_thp)

scenario_pool_programs() {
    local qemu=("${qemu[@]}" -cpu max) memory=6G folder=$scratch/programs pair
    need_default_guest
    need g++:g++ '/usr/lib/postgresql/*/bin/pgbench:postgresql'
    build_shim
    install -dm 777 "$folder"
    install "$launcher" "$library" scripts/testing/pool-programs "$folder"
    pair=$("$launcher" lib --pool 2M)
    install -m 644 "${pair%:*}" "$folder"
    (cd "$folder" && ./pool-programs prepare "$repository")
    boot pool_programs never "cd ${folder@Q} && ./pool-programs check ${repository@Q}" \
        hugepagesz=1G hugepages=1 hugepagesz=2M hugepages=512
}

scenario_pool_remedies() {
    local try
    need_default_guest
    build_shim
    install -m 755 "$launcher" "$scratch/hugeshim"
    try="tests/remedies/try ${scratch@Q}/hugeshim ${scratch@Q}"
    # This machine builds the programs, and then skips the case.
    eval "$try pool-empty" 2> /dev/null || true
    boot pool_remedies never "for cause in $("$launcher" doctor --causes | grep -oP '^  \Kpool-.*' | xargs); do
        $try \$cause; echo \"guest: \$cause went\"; done" hugeshim.guest
}

# with_pool NAME PAGES PREPARATION [THP_MODE]
with_pool() {
    # Each read of this disk stays in flight for a quarter of a second, and then gives zeroes.
    local disk=driver=null-co,read-zeroes=on,latency-ns=250000000,if=virtio
    local qemu=("${qemu[@]}" -drive "$disk")
    [[ -e $kernel/virtio_blk.ko ]] || rm -f "$kernel/vmlinuz"
    need_default_guest
    # The host's run is the same for each state.
    : "${pool_tests:=$(test_program hazards "${filter[@]}")}"
    boot "$1" "${4:-never}" "$3
        HAZARDS_OWN_KERNEL_ONLY=1 HAZARDS_POOL=2M SLOW_DISK=/dev/vda ${pool_tests@Q} --color never \
            --test-threads 1 --skip configure_script ${filter[*]@Q}" "hugepages=$2"
}

scenario_pool_full() { with_pool pool_full 900 'export POOL_IS_FULL=1'; }

# The pool's own tests, while the default library advises the same memory and runs its watcher.
scenario_pool_beside_thp() {
    local filter=("${filter[@]:-pools::}")
    with_pool pool_beside_thp 900 'export POOL_IS_FULL=1' madvise
}

scenario_pool_empty() { with_pool pool_empty 0 ''; }

# Setting the size to 0 takes away every page that is free, and every other as soon as it is freed.
scenario_pool_emptied() {
    # shellcheck disable=SC2016 # The guest's shell expands it.
    with_pool pool_emptied 0 'while :; do for pages in 100 0; do
        echo $pages > /proc/sys/vm/nr_hugepages; /busybox usleep $((100000 + RANDOM * 10)); done; done &'
}
