//! Says which run is attached to a process or a session: a file that holds the run's id while its host locks it.
//!
//! It keeps a second run off the same agent, and leads an installed hook to the right host.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::protocol::line;
use crate::os::Identity;
use crate::text::short_hash;

pub const FOLDER: &str = "attached";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Holder {
    pub run: String,
    pub socket: PathBuf,
}

pub enum Subject<'a> {
    Process(&'a Identity),
    Session(&'a str),
    Log(&'a Path),
}

impl Subject<'_> {
    fn path_in(&self, folder: &Path) -> PathBuf {
        folder.join(match self {
            Self::Process(identity) => format!("process-{}", identity.pid()),
            Self::Session(id) => format!("session-{}", short_hash([*id])),
            Self::Log(path) => format!("log-{}", short_hash([&*path.to_string_lossy()])),
        })
    }

    pub fn holder(&self, folder: &Path) -> Option<Holder> {
        let file = File::open(self.path_in(folder)).ok()?;
        matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
            .then(|| serde_json::from_reader(file).ok())?
    }

    pub fn claim(&self, folder: &Path, holder: &Holder) -> Result<Claim> {
        let path = self.path_in(folder);
        let open = || {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            File::options().create(true).truncate(false).write(true).open(&path)
        };
        let mut file = open().with_context(|| format!("cannot write {}", path.display()))?;
        if file.try_lock().is_err() {
            bail!("another run has just attached to this agent; `supervise list` shows it");
        }
        file.set_len(0).and_then(|()| file.write_all(&line(holder)))?;
        Ok(Claim { path, _lock: file })
    }
}

pub struct Claim {
    path: PathBuf,
    _lock: File,
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
