//! A claim says which run is attached to a process, a session or a log. It is a file that the run's host locks.
//!
//! A claim keeps a second run off the same agent, and leads an installed hook to the right host.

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
        let is_locked = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        if is_locked { serde_json::from_reader(file).ok() } else { None }
    }

    fn claim(&self, folder: &Path, holder: &Holder) -> Result<Claim> {
        let path = self.path_in(folder);
        let open = || {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            File::options().create(true).truncate(false).write(true).open(&path)
        };
        let mut file = open().with_context(|| tr!("cannot write %{path}", path = path.display()))?;
        if file.try_lock().is_err() {
            bail!(tr!("another run has just attached to this agent; `supervise list` shows it"));
        }
        file.set_len(0).and_then(|()| file.write_all(&line(holder)))?;
        Ok(Claim { path, _lock: file })
    }
}

/// The claims of one run.
pub struct Claims {
    folder: PathBuf,
    holder: Holder,
    _agent: Option<Claim>,
    /// The latest session, with `None` if it could not be claimed.
    session: Option<(String, Option<Claim>)>,
}

impl Claims {
    pub fn new(state: &Path, holder: Holder, agent: Option<Subject>) -> Result<Self> {
        let folder = state.join(FOLDER);
        let _agent = agent.map(|agent| agent.claim(&folder, &holder)).transpose()?;
        Ok(Self { folder, holder, _agent, session: None })
    }

    /// From now on, this session's installed hooks lead to our host.
    pub fn claim_session(&mut self, id: &str) {
        if self.session.as_ref().is_none_or(|(claimed, _)| claimed != id) {
            self.session = Some((id.to_owned(), Subject::Session(id).claim(&self.folder, &self.holder).ok()));
        }
    }
}

struct Claim {
    path: PathBuf,
    _lock: File,
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
