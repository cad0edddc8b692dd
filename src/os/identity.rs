//! A process, named so that a later one with the same id is never taken for it.

use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};

use super::{Tree, table};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pid: i32,
    birth: String,
}

impl Identity {
    pub fn of(pid: Pid) -> Option<Self> {
        Some(Self { pid: pid.as_raw_pid(), birth: table::birth(pid)? })
    }

    pub fn pid(&self) -> i32 {
        self.pid
    }

    /// It and its descendants, if it is alive.
    pub fn tree(&self) -> Option<Tree> {
        Some(Tree::of(self.living()?, &self.birth))
    }

    pub(super) fn signal(&self, signal: Signal) {
        self.living().map(|pid| kill_process(pid, signal));
    }

    /// Stops it alone, and returns whether that was seen.
    pub(super) fn stop(&self) -> bool {
        let is_stopped = || self.living().is_none_or(table::is_stopped);
        is_stopped() || {
            self.signal(Signal::STOP);
            super::tree::wait_until(super::tree::FREEZE_TIMEOUT, is_stopped)
        }
    }

    pub fn is_alive(&self) -> bool {
        self.living().is_some()
    }

    pub fn describe(&self) -> String {
        format!("{} {}", self.pid, self.living().map(table::command_line).unwrap_or_default())
    }

    /// Kills it and its descendants, and waits for that.
    pub fn end(&self) {
        let Some(pid) = self.living() else { return };
        let _ = kill_process(pid, Signal::STOP);
        Tree::under(pid).terminate(None);
        let _ = kill_process(pid, Signal::KILL);
        super::tree::wait_until(super::tree::KILL_TIMEOUT, || !self.is_alive());
    }

    pub fn living(&self) -> Option<Pid> {
        let pid = Pid::from_raw(self.pid.max(0))?;
        (table::birth(pid).as_ref() == Some(&self.birth) && table::is_alive(pid)).then_some(pid)
    }
}
