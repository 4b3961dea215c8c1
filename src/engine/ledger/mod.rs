//! The ledger (`HUGESHIM_LEDGER`): a 4 KiB file in which processes pass on prices, the time account, and what each
//! executable's runs came to.
//!
//! It is advice only. A process reads two entries as it wakes, and writes them back as it ends, with no lock. Each
//! entry has a checksum, so one that is torn or foreign counts as empty. The file is never mapped, since someone could
//! cut it short, and never created.

use super::{enter, inspect};
use crate::policy::{Event, History, Job};
use crate::process::{config, host, tasks};
use crate::sys::file::File;
use crate::sys::task;
use crate::units::{SECOND, Span};

mod entry;
use entry::{ENTRY, SIZE, Stamped};

/// The file, if it is a ledger, with its shared entry and this executable's.
fn open() -> Option<(File, [[u8; ENTRY]; 2])> {
    let file = File::update(config::LEDGER.try_lock()?.whole()?).ok()?;
    let mut entries = [[0; ENTRY]; 2];
    for (entry, offset) in entries.iter_mut().zip([0, entry::offset(executable())]) {
        file.read_at(offset, entry).ok()?;
    }
    let [shared, _] = &entries;
    (file.read_at(SIZE - 1, &mut [0; 2]) == Ok(1) && entry::may_be_ours(shared)).then_some((file, entries))
}

fn is_wanted() -> bool {
    !host::is_confined() && config::LEDGER.try_lock().is_some_and(|path| !path.bytes().is_empty())
}

#[allow(unsafe_code)]
fn executable() -> u32 {
    // SAFETY: the kernel puts a terminated path there, for the life of the process.
    let path = unsafe {
        (libc::getauxval(libc::AT_EXECFN) as *const core::ffi::c_char).as_ref().map(|it| core::ffi::CStr::from_ptr(it))
    };
    entry::hash(path.unwrap_or_default().to_bytes())
}

fn stamped() -> Stamped {
    Stamped { executable: executable(), seconds: (task::wall_time() / SECOND) as u32 }
}

pub fn read() -> Option<History> {
    is_wanted().then(|| tasks::with_files(|| Some(History { is_kept: true, ..stamped().decode(&open()?.1) })))?
}

/// Call it as the process ends.
pub fn write() -> Option<()> {
    let visit = (is_wanted() && !tasks::is_forked() && tasks::is_owner()).then(enter)??;
    inspect(|_, params| params.samples)?.then_some(())?;
    visit.tell(visit.scanner.survey(usize::MAX));
    visit.run_after(Event::Clock(task::process_time()), Job::leaving(Span::ALL));
    let run = inspect(|policy, _| policy.history())?;
    // Writing past `ulimit -f` would raise SIGXFSZ.
    let [most, _] = task::limit(libc::RLIMIT_FSIZE).ok()?;
    (most >= SIZE).then_some(())?;
    tasks::with_files(|| {
        let ((file, entries), stamped) = (open()?, stamped());
        let merged = entry::merge(stamped.decode(&entries), run);
        let places = stamped.encode(&merged).into_iter().zip([0, entry::offset(stamped.executable)]);
        places.for_each(|(entry, offset)| file.write_at(offset, &entry));
        Some(())
    })
}
