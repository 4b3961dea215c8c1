# shellcheck shell=bash disable=SC2154 # `try` sets the variables.
# shellcheck disable=SC2016,SC2046 # A remedy may quote commands, and be several words or none.
# One case for each cause in src/bin/hugeshim/cause.rs. The policy is `always` unless a case says otherwise.

# The report's states.
case_off() { export HUGESHIM=off && obey HUGESHIM=auto && summary steps fill; }
case_skipped() { gains && HUGESHIM_ONLY=$(either "each process's own name" make steps) summary steps fill; }
case_thp-never() { gains && fake_thp never && obey_in_thp "echo madvise > $THP/enabled" && summary steps fill; }
case_thp-disabled() { gains && obey HUGESHIM_THP_DISABLE=override && summary steps disable-thp fill; }
case_thp-unavailable() {
    if following CONFIG_TRANSPARENT_HUGEPAGE; then fake_thp madvise; else fake "$THP"; fi
    gains && summary steps fill
}
case_sanitizer() {
    build sanitized steps -fsanitize=address
    gains && ASAN_OPTIONS=detect_leaks=0 summary $(either 'without -fsanitize' sanitized steps) fill
}
case_userfaultfd() { need_step userfaultfd && gains && summary steps $(either 'Turn off' userfaultfd '') fill; }
case_not-glibc() {
    build alien steps -nostdlib -pie -Wl,--dynamic-linker=/lib/ld-alien.so,--entry=main,--unresolved-symbols=ignore-all
    hugeshim doctor $(either 'a glibc build' alien steps)
}

# The policy's tests. Without the watcher, a large mapping fills before it is looked at.
case_floor() { export HUGESHIM=auto && obey HUGESHIM_FLOOR=0 && summary steps; }
case_density() { gains && export HUGESHIM=auto && obey HUGESHIM=always && summary --watch off steps half; }
case_cost() { gains && export HUGESHIM=auto && obey HUGESHIM=always && summary --watch off steps fill map map; }
case_headroom() {
    isolate
    printf 'MemTotal: 8000000 kB\nMemAvailable: %s kB\n' $(either 'Raise the limit' 1000 6000000) > meminfo
    mount --bind meminfo /proc/meminfo && summary --policy auto steps fill
}

# The report's refusals.
case_program() { gains && summary steps $(either 'setting in the program' advise-small map); }
case_released() {
    local jemalloc=(/usr/lib/*/libjemalloc.so.2)
    [[ -e ${jemalloc[0]} ]] || skip "jemalloc is not installed"
    gains && export MALLOC_CONF=dirty_decay_ms:0 && obey MALLOC_CONF=dirty_decay_ms:-1
    status hugeshim --allocator "${jemalloc[0]}" steps free-some wait
}
# Three times over, so that libc's text, which always has this cause, stays minor.
case_layout() { gains && summary steps $(either 'mapping larger pieces' 'scatter scatter scatter' 'map map map'); }
# Here and for `denied` the program runs twice, since one load in 512 is aligned by chance.
case_misaligned() {
    build "text-$PHASE" big_text -pie -fPIE $(flags -Wl,-z,max-page-size=0x200000) && summary sh -c "text-$PHASE; text-$PHASE"
}
case_unsupported() {
    gains && export HUGESHIM=auto && obey HUGESHIM=always
    steps refuse-collapse exec hugeshim run --summary steps map map
}
case_busy() {
    local kernel=starve-collapse
    ! compacted || kernel=chdir
    # A heap that the shim may not pad is touched first, and so needs a collapse.
    gains && MALLOC_TOP_PAD_=4096 steps $kernel exec hugeshim run --summary steps fill
}
case_denied() {
    need_step deny-new-code && build text-pie big_text -pie -fPIE
    export HUGESHIM_TEXT=copy && obey HUGESHIM_TEXT=shared && steps deny-new-code exec hugeshim run --summary sh -c 'text-pie; text-pie'
}
case_threads() {
    build late_code && build code.so big_text -shared -fPIC
    summary late_code "$programs/code.so" $(either 'before any thread starts' thread '')
}

# The other causes of missed memory.
or_attached() {
    if following 'without the shim, and use `hugeshim attach PID`'; then attached "$@"; else summary "$@"; fi
}
case_unseen() { gains && or_attached steps map-unseen wait; }
case_part-off() { gains && HUGESHIM_HEAP=$(either 'Unset HUGESHIM_HEAP' off '') summary steps fill; }
case_static-data() {
    build "data-$PHASE" big_data -DFIRST=$(either 'start as zeroes' 1 0) && gains && summary "data-$PHASE"
}
case_forked() {
    gains && summary --watch off steps $(either 'after the fork' 'map fork-sleeper' 'fork-sleeper map') dab
}
case_shared() { export HUGESHIM_WATCH=off && obey HUGESHIM_WATCH=on && summary steps share await-watcher refill-in-child; }
case_stack() { gains && summary steps $(either 'on the heap' deep fill); }
case_file() {
    isolate && mkdir files
    mount -t tmpfs -o size=64M,$(either 'tmpfs mounted with huge=always' huge=never huge=always) none files
    cd files && summary steps map-file
}

# Programs.
case_own-allocator() { build own_malloc && gains && or_attached own_malloc fill; }
case_no-candidates() {
    hugeshim run --report report steps fill
    following 'under this release' ||
        echo '{"version":1,"program":"a","pid":1,"end":"exit","state":"active","cpu_seconds":1,"anon_bytes":1}' > report
    gains && hugeshim report report
}
# The program waits for the huge pages that come from outside.
with_attach() { need_attach && gains && summary $(flags --attach) "$@" $(either --attach '' await-huge); }
case_static() { build static steps -static && with_attach static fill; }
case_32-bit() { build narrow steps -m32 && with_attach narrow fill; }
case_foreign-cpu() {
    cp "$programs/steps" program
    # e_machine becomes SPARC's.
    following 'a build for this CPU' || printf '\x2b' | dd of=program bs=1 seek=18 conv=notrunc status=none
    hugeshim doctor ./program
}
case_musl() { CC=musl-gcc build on-musl steps && with_attach on-musl fill; }
case_set-id() {
    need_root && cp "$programs/steps" privileged && chgrp 65534 privileged && chmod g+s privileged
    gains && summary $(either 'a plain copy' ./privileged steps) fill
}
case_go-runtime() {
    need go
    [[ -e $programs/heap-go ]] || GOCACHE=$PWD/cache go build -o "$programs/heap-go" "$sources/heap.go"
    ! summary heap-go 2>&1 | grep GLIBC_TUNABLES && with_attach heap-go
}
case_script() {
    printf '#!/bin/sh\nsteps fill\n' > script && chmod +x script
    listed=$(summary ./script 2>&1 | awk '$1 == "steps" { print $1 }')
    hugeshim doctor "$(either 'one of those programs' ./script "$listed")"
}
case_killed() {
    gains
    if following 'hugeshim status PID'; then status hugeshim steps fill wait kill; else summary steps fill kill; fi
}
case_seccomp() {
    gains && status hugeshim steps $(either "Turn off the program's sandbox" kill-on-collapse '') fill wait
}
case_cleared-env() { summary $(flags '--cleared-env override') env -i "$programs/steps" burn fill; }
case_still-running() {
    mkfifo input output && exec 8<> input
    local server='steps burn fill wait < input > output 8>&- & read -r _ < output'
    gains && summary bash -c "$server; $(either 'within the command' '' 'echo > input; wait')"
}

# Live processes.
case_not-loaded() { gains && status $(flags 'hugeshim run') steps fill wait; }
case_sparse() {
    need_attach && gains
    if following 'Under the shim, HUGESHIM=always'; then summary steps half && return; fi
    start steps half wait && HUGESHIM=auto hugeshim attach --once "$pid"
}
case_has-shim() {
    need_attach && gains && start hugeshim steps fill wait
    hugeshim $(either 'hugeshim status PID' 'attach --once' status) "$pid"
}
attach_by() {
    need_attach && gains && start steps fill wait && "$@" hugeshim attach --once "$pid" && hugeshim status "$pid"
}
case_attach-denied() { need_root && attach_by $(either 'Use sudo' 'setpriv --bounding-set -sys_nice' ''); }
# The numbers are those of process_madvise and ENOSYS.
case_attach-unsupported() {
    build failing_call ../attach/failing_call -I "$sources/.."
    attach_by $(either 'allow pidfd_open and process_madvise' "failing_call 440 38 $(type -P env)" '')
}
case_preload-failed() {
    library=$(either 'the path that `hugeshim lib` prints' /libhugeshim.so "$(hugeshim lib)")
    gains && status env LD_PRELOAD="$library" steps fill wait
}
case_other-release() {
    sed 's/hugeshim.card/hugeshim\xffcard/' "$(hugeshim lib)" > libhugeshim.so
    gains && status $(either 'Restart it under this release' 'env LD_PRELOAD=./libhugeshim.so' hugeshim) steps fill wait
}
# Without these two capabilities, root may read another user's smaps and not their memory, as under Yama.
case_no-access() {
    need_root && start hugeshim steps fill be-nobody wait
    gains && $(either 'as root' 'setpriv --bounding-set -dac_override,-dac_read_search' '') hugeshim status "$pid"
}
case_not-collapsed() { gains && or_attached steps advise-late wait; }

# The host and the environment.
case_bad-setting() { HUGESHIM_FLOOR=$(either 'Correct it' lots 8M) hugeshim doctor; }
case_no-library() { HUGESHIM_LIB_DIR=$(either 'a folder of your own' /dev/null/lib "$PWD/lib") hugeshim doctor; }
case_malloc-tuned() { env $(either 'Unset them' MALLOC_TOP_PAD_=4096 '') hugeshim doctor; }
case_inherited-seccomp() {
    ! grep -q '^Seccomp:.[12]' /proc/self/status || skip "the tests run under a seccomp filter"
    steps $(either 'run outside it' starve-collapse '') exec hugeshim doctor
}
case_address-limit() { ulimit -v $(either 'Raise `ulimit -v`' 4000000 unlimited) && hugeshim doctor; }
case_no-collapse() { steps $(either 'Linux 6.1' refuse-collapse '') exec hugeshim doctor; }
case_no-file-collapse() { obey HUGESHIM_TEXT=copy && doctor_on no-files; }
case_no-shmem-collapse() { fake_thp madvise && obey_in_thp "echo advise > $THP/shmem_enabled" && doctor_on no-shmem; }
case_no-huge-pages() { if compacted; then doctor_on quick; else doctor_on fragmented; fi; }
case_slow-huge-pages() { if compacted; then doctor_on quick; else doctor_on slow; fi; }

# hugetlb pools. These change the kernel's settings, so only `scripts/kernel-test pool_remedies` runs them.
pool_of() {
    grep -qw hugeshim.guest /proc/cmdline || skip "it needs a guest's hugetlb pool"
    echo "$1" > /proc/sys/vm/nr_hugepages && export HUGESHIM_POOL=2M
}
sysctl() { /busybox sysctl -w "${1/GID/65534}"; }
case_pool-empty() { pool_of $(either 'Enlarge the pool' 0 100) && gains && status hugeshim steps map wait; }
case_pool-unavailable() {
    pool_of 100 && gains && ulimit -v $(either 'no `ulimit -v`' 4000000 unlimited) && summary steps map
}
case_pool-denied() {
    pool_of 100 && obey 'sysctl vm.hugetlb_shm_group=GID' && summary steps be-nobody segment
}
case_pool-threads() {
    pool_of 100 && gains && summary steps $(either 'with one thread' start-thread '') map
}
case_pool-fork() {
    pool_of 100 && gains && summary steps $(either 'forking before it allocates' 'map fork-sleeper' 'fork-sleeper map')
}
case_pool-calls() { pool_of 100 && gains && summary env $(either 'Remove MALLOC_*' MALLOC_TOP_PAD_=4096 '') steps fill; }
