//! The files beside the journal of a run on a worker. Such a journal is a copy, so it cannot hold what only we know.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::RunDir;
use crate::facts::{Amounts, Loan};
use crate::os::{Durability, write_atomically};
use crate::text::Message;

/// A small JSON file in a run's folder, which is replaced as a whole.
pub trait SideFile: Serialize + DeserializeOwned {
    const NAME: &str;
    const DURABILITY: Durability;

    fn exists_in(dir: &RunDir) -> bool {
        dir.path.join(Self::NAME).exists()
    }

    fn read(dir: &RunDir) -> Result<Self> {
        let path = dir.path.join(Self::NAME);
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(&path)?)?);
        read().with_context(|| tr!("cannot read the file %{path}", path = path.display()))
    }

    fn write(&self, dir: &RunDir) -> Result<()> {
        write_atomically(&dir.path.join(Self::NAME), &serde_json::to_vec(self)?, Self::DURABILITY)
            .with_context(|| tr!("cannot write to %{folder}", folder = dir.path.display()))
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Contact {
    #[default]
    Connected,
    CutOff,
    /// Cut off for longer than the plan waits.
    Overdue,
}

impl Contact {
    /// What a person is told while there is no contact.
    pub fn alert(self, worker: &str) -> Option<Message> {
        (self != Self::Connected)
            .then(|| msg!("There is no contact with %{worker}. The run may still be at work there.", worker))
    }
}

/// How the run is reached from this machine. It holds only while the run's lock is held.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MirrorStatus {
    /// Takes the requests for the run's host, and passes them on.
    pub socket: PathBuf,
    pub contact: Contact,
}

impl SideFile for MirrorStatus {
    const NAME: &str = "mirror.json";
    const DURABILITY: Durability = Durability::Cached;
}

/// The latest loan that the run may have got. It is stored before it is sent.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct OpenLoan {
    pub loan: Loan,
    /// The run's totals at that moment. Time and files are known only from here.
    pub spent: Amounts,
}

impl SideFile for OpenLoan {
    const NAME: &str = "loan.json";
    const DURABILITY: Durability = Durability::Synced;
}
