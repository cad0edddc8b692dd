//! A run read from its journal. Live, ended and lost runs are all read this way.

use anyhow::{Result, bail};

use super::State;
use crate::facts::{Entry, Record};
use crate::journal::{Contact, MirrorStatus, Reader, RunDir, SideFile};
use crate::text::Message;

/// What is said of a lost run.
pub fn loss(state: &State) -> Message {
    match state.worker() {
        None => msg!("supervise was killed before the run ended."),
        Some(worker) => {
            msg!("Nothing here follows the run now, and its end on %{worker} is not known.", worker)
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Running,
    Paused,
    Ended,
    /// The run's host has died.
    Lost,
}

impl Status {
    pub fn of(state: &State, is_host_alive: bool) -> Self {
        match (&state.ending, state.open_pause()) {
            (Some(_), _) => Self::Ended,
            _ if !is_host_alive => Self::Lost,
            (None, Some(_)) => Self::Paused,
            (None, None) => Self::Running,
        }
    }

    pub fn key(self) -> &'static str {
        self.into()
    }

    pub fn label(self) -> Message {
        match self {
            Self::Running => msg!("running"),
            Self::Paused => msg!("paused"),
            Self::Ended => msg!("ended"),
            Self::Lost => msg!("lost"),
        }
    }

    pub fn is_live(self) -> bool {
        matches!(self, Self::Running | Self::Paused)
    }
}

pub struct StoredRun {
    pub dir: RunDir,
    pub state: State,
    pub status: Status,
    /// Whether we hear from the run's worker, if it has one.
    pub contact: Contact,
    reader: Reader,
}

impl StoredRun {
    pub fn open(dir: RunDir) -> Result<Self> {
        let mut reader = Reader::open(&dir.journal())?;
        let Some(Entry { at, record: Record::RunStarted(launch), .. }) = reader.next_entry()? else {
            bail!(tr!(
                "the journal %{journal} does not begin with the start of a run",
                journal = dir.journal().display()
            ));
        };
        let mut run = Self {
            dir,
            state: State::new(*launch, at),
            status: Status::Running,
            contact: Contact::Connected,
            reader,
        };
        run.refresh()?;
        Ok(run)
    }

    pub fn reader(&self) -> &Reader {
        &self.reader
    }

    /// Reads what has been journaled since.
    pub fn refresh(&mut self) -> Result<()> {
        // The lock is tested first. A host that has released its lock has also journaled its end.
        let is_host_alive = self.dir.is_alive();
        let damaged = self.reader.damaged_lines();
        while let Some(entry) = self.reader.next_entry()? {
            self.state.apply(&entry);
        }
        if self.reader.damaged_lines() > damaged {
            self.state.note_damage(self.reader.damaged_lines());
        }
        if self.state.worker().is_some()
            && let Ok(mirror) = MirrorStatus::read(&self.dir)
        {
            (self.state.launch.socket, self.contact) = (mirror.socket, mirror.contact);
        }
        self.status = Status::of(&self.state, is_host_alive);
        Ok(())
    }
}
