//! A claim says which run is attached to a process, a session or a log. It is a file that the run's host locks.
//!
//! A claim keeps a second run off the same agent, and leads an installed hook to the right host.

use std::fs::{self, File, TryLockError};
use std::io::{BufReader, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, thread};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::protocol::line;
use crate::os::{self, Identity, Pid, create_private_folder};
use crate::text::short_hash;

pub const FOLDER: &str = "attached";
const SESSION: &str = "session-";
const RELEASED: &str = "released";
const LOCK_TRIES: u32 = 5;
const LOCK_WAIT: Duration = Duration::from_millis(2);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Holder {
    pub run: String,
    pub socket: PathBuf,
    #[serde(default)]
    pub role: Role,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    #[default]
    Attached,
    /// The run began at a hook of this process, which may have other conversations too.
    Hooked(i32),
    /// The holder is no run, and starts one for each conversation of its agent.
    Relay,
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
            Self::Session(id) => format!("{SESSION}{}", short_hash([*id])),
            Self::Log(path) => format!("log-{}", short_hash([&*path.to_string_lossy()])),
        })
    }

    pub fn holder(&self, folder: &Path) -> Option<Holder> {
        holder_of(&self.path_in(folder))
    }

    /// The holder, even if its host was killed. A run that ends removes its claim.
    pub fn last_holder(&self, folder: &Path) -> Option<Holder> {
        serde_json::from_slice(&fs::read(self.path_in(folder)).ok()?).ok()
    }

    pub fn wait_for_release(&self, folder: &Path) {
        // Without the file, there is nothing to wait for.
        let _ = File::open(self.path_in(folder)).and_then(|file| file.lock_shared());
    }

    pub fn forget_killed_holder(&self, folder: &Path) {
        if self.holder(folder).is_none() {
            let _ = fs::remove_file(self.path_in(folder));
        }
    }

    /// Whether a person has taken the budget off this conversation, so that its hooks start no new run.
    pub fn is_released(&self, folder: &Path) -> bool {
        self.path_in(folder).with_extension(RELEASED).exists()
    }

    pub fn mark_released(&self, folder: &Path) -> io::Result<()> {
        open(&self.path_in(folder).with_extension(RELEASED)).map(drop)
    }

    /// Waits until no other process is starting a run for this subject. `None` if the folder cannot be written.
    pub fn lock_for_start(&self, folder: &Path) -> Option<Claim> {
        let path = self.path_in(folder).with_extension("starting");
        let file = open(&path).ok()?;
        file.lock().ok().map(|()| Claim { path, _lock: file })
    }

    pub fn claim(&self, folder: &Path, holder: &Holder) -> Result<Claim> {
        let path = self.path_in(folder);
        let mut file = open(&path).with_context(|| tr!("cannot write %{path}", path = path.display()))?;
        // A process that looks for the holder has the lock for a moment.
        let locks = |_| file.try_lock().inspect_err(|_| thread::sleep(LOCK_WAIT)).is_ok();
        if !(0..LOCK_TRIES).any(locks) {
            bail!(tr!("another run has just attached to this agent; `supervise list` shows it"));
        }
        file.set_len(0).and_then(|()| file.write_all(&line(holder)))?;
        Ok(Claim { path, _lock: file })
    }
}

fn open(path: &Path) -> io::Result<File> {
    create_private_folder(&path.with_file_name(""))?;
    File::options().create(true).truncate(false).write(true).open(path)
}

/// Whether an agent is counted by a run already: as that run's agent, or as a nested agent.
pub fn is_within_run(folder: &Path, agent: Pid) -> bool {
    [agent].into_iter().chain(os::ancestors(agent)).any(|pid| {
        let holder = Identity::of(pid).and_then(|process| Subject::Process(&process).holder(folder));
        match holder.map(|holder| holder.role) {
            Some(Role::Attached) => true,
            Some(Role::Hooked(_)) => pid != agent,
            // Each command has a session of its own. A server's run does not look for agents among the commands.
            Some(Role::Relay) => os::are_in_one_session(pid, agent),
            None => os::keeper::is_keeper(pid),
        }
    })
}

/// The live runs that the hooks of `enable` have started.
pub fn hooked_runs(folder: &Path) -> Vec<Holder> {
    let sessions = files_in(folder)
        .filter(|path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(SESSION)));
    sessions
        .filter_map(|path| holder_of(&path))
        .filter(|holder| matches!(holder.role, Role::Hooked(_)))
        .collect()
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|file| file.path())
}

fn holder_of(claim: &Path) -> Option<Holder> {
    let file = File::open(claim).ok()?;
    let is_locked = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    if is_locked { serde_json::from_reader(BufReader::new(file)).ok() } else { None }
}

/// Lets the conversations that were released get a run again.
pub fn forget_releases(folder: &Path) {
    for marker in
        files_in(folder).filter(|path| path.extension().is_some_and(|extension| extension == RELEASED))
    {
        let _ = fs::remove_file(marker);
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

pub struct Claim {
    path: PathBuf,
    _lock: File,
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
