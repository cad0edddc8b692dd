//! Processes that we did not start, as far as `attach` needs to know them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rustix::process::{Pid, getuid};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::{Identity, table};

#[derive(Debug, Clone)]
pub struct Process {
    pub pid: Pid,
    pub identity: Identity,
    pub parent: Option<Pid>,
    pub is_users: bool,
    pub is_fork: bool,
    pub command: Vec<OsString>,
    pub folder: Option<PathBuf>,
    /// In milliseconds since the epoch, and up to a second or two early.
    pub started_at: u64,
}

impl Process {
    /// Every living process.
    pub fn all() -> Vec<Self> {
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_user(UpdateKind::Always);
        let system =
            read(ProcessesToUpdate::All, wanted.with_cmd(UpdateKind::Always).with_cwd(UpdateKind::Always));
        let mut all: Vec<Self> =
            system.iter().flat_map(|system| system.processes().values()).filter_map(Self::of).collect();
        all.sort_by_key(|process| process.pid.as_raw_pid());
        all
    }

    fn of(process: &sysinfo::Process) -> Option<Self> {
        let as_pid = |pid: sysinfo::Pid| Pid::from_raw(pid.as_u32().try_into().ok()?);
        let pid = as_pid(process.pid()).filter(|_| process.status() != sysinfo::ProcessStatus::Zombie)?;
        let program = process.cmd().first().map(|first| first.to_string_lossy()).unwrap_or_default();
        Some(Self {
            pid,
            identity: Identity::of(pid)?,
            parent: process.parent().and_then(as_pid),
            is_users: process.user_id().is_some_and(|user| **user == getuid().as_raw()),
            // One that has run its program since we read its command was a fork then.
            is_fork: table::family(pid)?.is_fork || !table::command_line(pid).starts_with(&*program),
            command: process.cmd().to_vec(),
            folder: process.cwd().map(Into::into),
            started_at: process.start_time() * 1000,
        })
    }
}

/// The variables that a process started with.
pub fn environment(pid: Pid) -> Vec<(OsString, OsString)> {
    let pid = sysinfo::Pid::from_u32(pid.as_raw_pid().unsigned_abs());
    let system =
        read(ProcessesToUpdate::Some(&[pid]), ProcessRefreshKind::nothing().with_environ(UpdateKind::Always));
    let split = |entry: &OsString| {
        let (name, value) =
            entry.as_bytes().split_at(entry.as_bytes().iter().position(|byte| *byte == b'=')?);
        Some((OsStr::from_bytes(name).to_owned(), OsStr::from_bytes(&value[1..]).to_owned()))
    };
    system
        .as_ref()
        .and_then(|system| system.process(pid))
        .map(|process| process.environ().iter().filter_map(split).collect())
        .unwrap_or_default()
}

fn read(which: ProcessesToUpdate, wanted: ProcessRefreshKind) -> Option<System> {
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(which, true, wanted);
    Some(system)
}
