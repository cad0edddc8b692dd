//! Records a run's processes, so that those which outlive the run can be found without looking at other processes.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use crate::journal::RunDir;
use crate::os::{Identity, Tree};

const INTERVAL: Duration = Duration::from_millis(200);

/// The file in which a host lists the run's processes. The file's date also shows when the host was last alive.
pub struct ProcessList {
    path: PathBuf,
    written_at: Option<Instant>,
    listed: Option<String>,
}

impl ProcessList {
    pub fn of(dir: &RunDir) -> Self {
        Self { path: dir.path.join("processes.json"), written_at: None, listed: None }
    }

    pub fn write_if_due(&mut self, processes: &Tree) {
        if self.written_at.is_none_or(|at| at.elapsed() >= INTERVAL) {
            self.write(processes);
        }
    }

    pub fn write(&mut self, processes: &Tree) {
        let members: Vec<Identity> = processes.members().into_iter().filter_map(Identity::of).collect();
        // Without the list, leftover processes are not reported, which is no reason to end a run.
        let _ = self.store(serde_json::json!(members).to_string());
        self.written_at = Some(Instant::now());
    }

    /// If the list has not changed, only the file's date is set. A write would slow the journal's next `fsync`.
    fn store(&mut self, list: String) -> io::Result<()> {
        if self.listed.take().is_some_and(|listed| listed == list) {
            File::options().write(true).open(&self.path)?.set_modified(SystemTime::now())?;
        } else {
            fs::write(&self.path, &list)?;
        }
        self.listed = Some(list);
        Ok(())
    }

    pub fn last_written(dir: &RunDir) -> Option<SystemTime> {
        fs::metadata(Self::of(dir).path).ok()?.modified().ok()
    }
}

/// The processes that are still alive, of a run that has no host.
pub struct Leftovers {
    living: Vec<Identity>,
    /// Whether the agent itself is still alive.
    pub has_agent: bool,
}

impl Leftovers {
    pub fn of(dir: &RunDir) -> Self {
        let bytes = fs::read(ProcessList::of(dir).path).unwrap_or_default();
        let listed: Vec<Identity> = serde_json::from_slice(&bytes).unwrap_or_default();
        let has_agent = listed.first().is_some_and(Identity::is_alive);
        Self { living: listed.into_iter().filter(Identity::is_alive).collect(), has_agent }
    }

    pub fn descriptions(&self) -> Vec<String> {
        self.living.iter().map(Identity::describe).collect()
    }

    pub fn end(&self) {
        for process in &self.living {
            process.end();
        }
    }
}
