//! What is stored about going back and going on: rollbacks, resumes and restarts.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Enforcement;
use crate::workspace::{Change, Restoration};

/// A rollback, journaled before it touches a file. Until `RollbackFinished` follows, it may be half done.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rollback {
    /// "the start of the task", "step 4".
    pub target: String,
    pub restorations: Vec<Restoration>,
}

impl Rollback {
    pub fn touches(&self, change: &Change) -> bool {
        self.restorations
            .iter()
            .any(|restoration| restoration.path == change.path && restoration.to == change.after)
    }
}

/// A new host has taken up a run that had ended or was lost.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Resumption {
    pub socket: PathBuf,
    pub foreground: bool,
    /// What has changed since the checkpoint, a sentence each.
    pub findings: Vec<String>,
    /// A tool or a lockfile has changed, so no earlier result holds.
    pub voids_evidence: bool,
}

/// The agent has been started again, after a resume or by the retry ladder.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Restart {
    pub agent: String,
    pub command: Vec<String>,
    pub interactive: bool,
    pub enforcement: Enforcement,
    pub conversation: Conversation,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Conversation {
    /// The agent's own, where it left off.
    Own,
    /// A new one, which starts from the handoff.
    New,
}

/// Where the work has got to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    #[default]
    Reproduce,
    FindCause,
    Fix,
    UnitTest,
    Integration,
    Output,
}

impl Phase {
    pub const ALL: [Self; 6] =
        [Self::Reproduce, Self::FindCause, Self::Fix, Self::UnitTest, Self::Integration, Self::Output];

    pub fn label(self) -> &'static str {
        match self {
            Self::Reproduce => "reproduce",
            Self::FindCause => "find the cause",
            Self::Fix => "fix",
            Self::UnitTest => "unit test",
            Self::Integration => "integration",
            Self::Output => "output",
        }
    }
}
