//! A large .data keeps every write, its lock and its file.

programs! {
    data_discard_restores_the_file.warm(),
    data_discard_under_seccomp_filter.without_report(),
    data_stays_locked.warm(),
    data_written_by_direct_read.warm(),
    data_written_by_shared_vm_child.warm(),
}
