# shellcheck shell=bash disable=SC2034,SC2154 # kernel-test and guest.sh share their variables.
# The hazard tests and a check of coverage on Linux 6.1, in each THP mode.

scenarios+=(always madvise never)

in_mode() {
    local program cpus=2
    need_default_guest
    program=$(test_program hazards --include-ignored "${filter[@]}")
    # A configure script spends minutes in the emulated compiler, and asks nothing new of the kernel.
    boot "$1" "$1" \
        "HAZARDS_OWN_KERNEL_ONLY=1 ${program@Q} --color never --skip configure_script --include-ignored ${filter[*]@Q}"
}

scenario_always() { in_mode always; }
scenario_madvise() { in_mode madvise; }
scenario_never() { in_mode never; }
