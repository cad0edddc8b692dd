//! Where runs are kept. A run is alive while its lock is held, never because a process id exists.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::os::create_private_folder;

/// Leaves out the characters that are easily confused, such as `l` and `1`.
const ID_ALPHABET: &[u8] = b"abcdefghjkmnpqrstuvwxyz23456789";
const FOLDER: &str = "runs";
const LOCK_TRIES: u32 = 50;
const LOCK_WAIT: std::time::Duration = std::time::Duration::from_millis(10);
const ID_LENGTH: usize = 4;

/// The private folder of one run.
#[derive(Debug, Clone, PartialEq)]
pub struct RunDir {
    pub id: String,
    pub path: PathBuf,
}

/// A run's host holds this lock until the host exits.
pub struct RunLock {
    _file: File,
}

impl RunDir {
    /// The folder that holds all runs.
    pub fn folder(state: &Path) -> PathBuf {
        state.join(FOLDER)
    }

    pub fn create(state: &Path) -> Result<Self> {
        Self::create_in(&Self::folder(state), "")
    }

    pub fn create_in(runs: &Path, prefix: &str) -> Result<Self> {
        let cannot_create = || tr!("cannot create a run's folder in %{runs}", runs = runs.display());
        create_private_folder(runs).with_context(cannot_create)?;
        let mut id = prefix.to_owned();
        loop {
            id.push(char::from(ID_ALPHABET[fastrand::usize(..ID_ALPHABET.len())]));
            if id.len() < prefix.len() + ID_LENGTH {
                continue;
            }
            match DirBuilder::new().mode(0o700).create(runs.join(&id)) {
                Ok(()) => return Ok(Self::within(runs, &id)),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error).with_context(cannot_create),
            }
        }
    }

    pub fn named(state: &Path, id: &str) -> Self {
        Self::within(&Self::folder(state), id)
    }

    pub fn within(runs: &Path, id: &str) -> Self {
        Self { id: id.to_owned(), path: runs.join(id) }
    }

    /// Every run that has a journal, in no order.
    pub fn all(state: &Path) -> Result<Vec<Self>> {
        Self::all_in(&Self::folder(state))
    }

    pub fn all_in(runs: &Path) -> Result<Vec<Self>> {
        let entries = match fs::read_dir(runs) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => {
                entries.with_context(|| tr!("cannot list the runs in %{runs}", runs = runs.display()))?
            }
        };
        let ids = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        Ok(ids.map(|id| Self::within(runs, &id)).filter(|run| run.journal().exists()).collect())
    }

    /// The state folder that the run is in.
    pub fn state_folder(&self) -> &Path {
        self.path.ancestors().nth(2).unwrap_or(&self.path)
    }

    pub fn journal(&self) -> PathBuf {
        self.path.join("journal.jsonl")
    }

    pub fn snapshots(&self) -> PathBuf {
        self.path.join("snapshots")
    }

    /// The file for a detached host's own errors.
    pub fn host_log(&self) -> PathBuf {
        self.path.join("host.log")
    }

    /// The file for the agent's output, in a run that has no terminal.
    pub fn output(&self) -> PathBuf {
        self.path.join("output.log")
    }

    pub fn errors(&self) -> PathBuf {
        self.path.join("errors.log")
    }

    pub fn lock(&self) -> Result<RunLock> {
        let path = self.path.join("lock");
        let locked = File::create(&path).and_then(|file| file.lock().map(|()| RunLock { _file: file }));
        locked.with_context(|| tr!("cannot lock %{path}", path = path.display()))
    }

    /// `None` if a host holds the lock. This tries several times, since [`Self::is_alive`] holds the lock for a moment.
    pub fn try_lock(&self) -> Result<Option<RunLock>> {
        let path = self.path.join("lock");
        let file = File::create(&path).with_context(|| tr!("cannot lock %{path}", path = path.display()))?;
        for _ in 0..LOCK_TRIES {
            if file.try_lock().is_ok() {
                return Ok(Some(RunLock { _file: file }));
            }
            std::thread::sleep(LOCK_WAIT);
        }
        Ok(None)
    }

    /// Returns once no host holds the lock.
    pub fn wait_for_host(&self) {
        // Without a lock file, there is no host to wait for.
        let _ = File::open(self.path.join("lock")).and_then(|file| file.lock_shared());
    }

    pub fn is_alive(&self) -> bool {
        File::open(self.path.join("lock"))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}
