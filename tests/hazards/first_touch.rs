//! Nothing is filled ahead of use where the program relies on being the first to touch it.

programs! {
    file_over_anonymous_range_stays_clean.warm(),
    userfaultfd_registered_late.warm().without_report()["syscall", "device", "received", "helper"],
    written_zeroes_stay_present.warm().without_report()["private", "shared"],
    writes_survive_userfaultfd_register.warm().without_report(),
}
