//! What is stored about rollbacks, resumes and restarts.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{BlobId, Change, Enforcement, PartOf, is_default};
use crate::text::Message;

/// A rollback, journaled before it touches a file. Until `RollbackFinished` follows, the rollback may be half done.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Rollback {
    /// "the start of the task", "step 4".
    pub target: Message,
    pub restorations: Vec<Restoration>,
    /// A person has asked for exactly these versions, so a later rollback treats them as the person's edits.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_restore: bool,
    /// The earlier rollback that this one undoes, counted from 0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub undoes: Option<usize>,
    /// Only some files of that earlier rollback are undone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_partial: bool,
    /// The tasks whose changes the rollback touches, each with how much of the task is reverted afterwards.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tasks: Vec<(u32, Reversal)>,
}

/// How much of a task's changes has been reverted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reversal {
    #[default]
    None,
    Partial,
    Whole,
}

impl Rollback {
    pub fn files(&self) -> impl Iterator<Item = &Restoration> {
        self.restorations.iter().filter(|restoration| !restoration.is_folder())
    }

    /// Returns a test of whether a change is one of this rollback's restorations.
    pub fn recognizer(&self) -> impl Fn(&Change) -> bool {
        let targets: HashMap<_, _> = self.restorations.iter().map(|it| (&it.path, &it.to)).collect();
        move |change| targets.get(&change.path) == Some(&&change.after)
    }
}

/// A change of one path from one content to another. `None` means no file. A folder's path ends with a slash.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Restoration {
    pub path: String,
    pub from: Option<BlobId>,
    pub to: Option<BlobId>,
    /// If this list is not empty, `to` is `from` without these changes, and no snapshot has that content yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reverted: Vec<Reverted>,
    /// The change went through a hard link, so the file's other names must get the content back too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_through_link: bool,
}

impl Restoration {
    pub fn is_folder(&self) -> bool {
        self.path.ends_with('/')
    }

    pub fn verb(&self) -> &'static str {
        match (&self.from, &self.to) {
            (_, None) => tr!("remove"),
            (None, _) => tr!("bring back"),
            _ => tr!("revert"),
        }
    }
}

/// A change to be reverted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reverted {
    pub before: BlobId,
    pub after: BlobId,
    /// If set, only this hunk of the change is reverted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hunk: Option<HunkChoice>,
}

/// One hunk of a change, as the review showed that change.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HunkChoice {
    /// From 0.
    pub index: usize,
    /// See [`super::FileVersions::without`].
    pub without: Vec<Reverted>,
}

/// A new host has resumed a run that had ended or had lost its host.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Resumption {
    pub socket: PathBuf,
    pub foreground: bool,
    /// `None` when a person resumes the run, even if a plan started it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part_of: Option<PartOf>,
    /// What has changed since the checkpoint, a sentence each.
    pub findings: Vec<Message>,
    /// A tool or a lockfile has changed, so no earlier result is valid.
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
    /// The agent's earlier conversation continues.
    #[serde(rename = "own")]
    Existing,
    /// A new conversation starts from the handoff.
    New,
}

/// How far the work has come.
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
    pub fn label(self) -> Message {
        match self {
            Self::Reproduce => msg!("reproduce"),
            Self::FindCause => msg!("find the cause"),
            Self::Fix => msg!("fix"),
            Self::UnitTest => msg!("unit test"),
            Self::Integration => msg!("integration"),
            Self::Output => msg!("output"),
        }
    }
}
