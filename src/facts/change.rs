//! What a snapshot reports to the rest of the program.
//!
//! These types are stored in journals, so a field is never renamed and a new one needs a default.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Place, is_default};
use crate::text::Message;

/// The mode of a file whose content is not stored. git uses the same mode for an id that has no object.
const UNCAPTURED_MODE: &str = "160000";

/// Identifies the state of a set of files. Equal states have equal ids, in any store.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TreeId(pub String);

/// Identifies one file's content, kind and permissions.
///
/// For a file that was not captured, the id is computed from the size and modification time instead of the content.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct BlobId(pub String);

impl From<&str> for TreeId {
    fn from(id: &str) -> Self {
        Self(id.to_owned())
    }
}

impl From<&str> for BlobId {
    fn from(id: &str) -> Self {
        Self(id.to_owned())
    }
}

impl fmt::Display for TreeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl fmt::Display for BlobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl BlobId {
    /// Whether the store holds this content. If not, only its size and date were seen.
    pub fn is_captured(&self) -> bool {
        self.0.split_once(':').is_some_and(|(_, mode)| mode != UNCAPTURED_MODE)
    }

    /// Whether this is the content that git names `id`.
    pub fn has_git_id(&self, id: &str) -> bool {
        self.git_id() == id
    }

    /// The id of the content alone, without the file's mode.
    pub fn git_id(&self) -> &str {
        self.0.split(':').next().unwrap_or_default()
    }
}

/// A new state of all the files that a run watches.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    /// The id of the project's files. Ignored files and files outside the project do not affect it.
    pub tree: TreeId,
    /// The id of the list of everything that is stored. Replay has no such list.
    pub manifest: Option<TreeId>,
    /// The changes since the previous snapshot, ordered by place and then by path.
    ///
    /// Empty when files only came under coverage, or only folders or a repository changed.
    pub changes: Vec<Change>,
    /// The folders that were made or removed, or whose mode changed. Their paths end with a slash.
    pub folders: Vec<Change>,
    pub git_events: Vec<GitEvent>,
}

/// The name of the repository whose `.git` is at this path, for the start of a sentence.
pub fn repository_name(git_folder: &str) -> Message {
    git_folder
        .strip_suffix("/.git")
        .map_or(msg!("The repository"), |top| msg!("The repository in %{top}", top))
}

/// Something that a repository has gained or lost since the previous snapshot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GitEvent {
    /// The path of the repository's `.git`, written as a [`Change::path`] is.
    pub repository: String,
    pub kind: GitEventKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GitEventKind {
    /// The repository, or the objects of its commits, are gone.
    HistoryLost,
    /// No ref leads to this commit any more.
    TipLost { name: String, commit: String, is_deleted: bool },
    /// This content was only in the index, and is now lost.
    StagedLost { path: String, content: String },
    /// Commits and staged contents that were not there before.
    Added { ids: Vec<String> },
    /// Each stashed file comes with the id of its committed content, unless the file was untracked.
    Stashed { commit: String, files: Vec<(String, Option<String>)> },
    /// `is_applied` if the working tree has the contents that the stash had.
    StashDropped { commit: String, is_applied: bool },
}

/// The source of a change that neither the agent nor the person made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// A pull, a merge, a rebase, a branch switch or the person's stash.
    Git,
    /// The agent of the run with this id.
    Run(String),
}

/// Evidence in a change's content about who made the change. The evidence is used once, and not stored.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Clues {
    /// Only spacing, order, quotes, brackets or separators differ.
    pub is_reformatting: bool,
    /// Words or operators were only taken out, as when a linter removes an unused import.
    pub adds_nothing: bool,
    /// The words in the added lines that the removed lines lack. `None` if there are very many, or they are unknown.
    pub new_words: Option<Vec<String>>,
    /// Some of the words in the removed lines that the added lines lack.
    pub lost_words: Vec<String>,
    /// The file's first lines say that a program wrote it.
    pub is_generated: bool,
    /// git has the new content. Only looked up while a call discards changes.
    pub is_in_git: bool,
    /// One of the agent's processes had the file open for writing.
    pub was_open: bool,
}

/// What happened to one file between two snapshots.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Change {
    /// Relative to the root, or absolute if it is not below. Bytes that are not UTF-8 are written as `\xNN`.
    pub path: String,
    #[serde(skip_serializing_if = "Place::is_project")]
    pub place: Place,
    /// `None` if the file is new. After a rename, the content at the old path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<BlobId>,
    /// `None` if the file was deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<BlobId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renamed_from: Option<String>,
    /// Lines added.
    #[serde(skip_serializing_if = "is_default")]
    pub added: u32,
    /// Lines removed.
    #[serde(skip_serializing_if = "is_default")]
    pub removed: u32,
    /// Lines added and removed since the task first changed this file, if this is not the first time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub net_lines: Option<(u32, u32)>,
    /// The same since the run first changed this file, if an earlier task did that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub net_lines_of_run: Option<(u32, u32)>,
    /// The file was written in place, and a hard link gives it another name.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_through_link: bool,
    /// The file is ignored, and no call meant to change it. An example is a database that a test wrote to.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_incidental: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    #[serde(skip)]
    pub clues: Clues,
    /// The change destroyed work by the person that git does not have.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub wipes_uncommitted: bool,
    /// Empty for a file that is binary, very large, not captured or not in the project.
    /// The last hunk may span several edits.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hunks: Vec<Hunk>,
}

impl Change {
    /// The old path, if the file was renamed, and then the present path.
    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.renamed_from.iter().chain([&self.path])
    }

    /// Whether the change is part of the work, and so counts towards `files`.
    pub fn is_work(&self) -> bool {
        self.place == Place::Project || (self.place == Place::Ignored && !self.is_incidental)
    }
}

/// A run of changed lines, without context.
///
/// Lines count from 1. As in a unified diff, a side with no lines starts at the line before the gap.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hunk {
    pub old_start: u32,
    pub old_lines: u32,
    pub new_start: u32,
    pub new_lines: u32,
    /// The removed lines with their line ends, clipped. Left out when many files change at once.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub old_text: String,
    /// The added lines, in the same form.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub new_text: String,
    /// The first lines of the enclosing blocks, innermost first. If the hunk ends with a decorator, the
    /// decorated line follows.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub context: String,
}

/// Two versions of one file, to be shown as a diff.
#[derive(Debug, Clone, PartialEq)]
pub struct FileVersions {
    pub path: String,
    pub renamed_from: Option<String>,
    pub before: Option<BlobId>,
    pub after: Option<BlobId>,
    /// Other people's changes between the two versions, latest first. They are taken out of `after`.
    pub without: Vec<super::Reverted>,
    pub place: Place,
}

/// One file's part of a unified diff.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileDiff {
    pub path: String,
    pub added: u32,
    pub removed: u32,
    /// Each line starts with `@@`, `+`, `-` or a space, and has no line end.
    ///
    /// What lines cannot show, such as a rename or a cut, is written as `@@ a remark @@`.
    pub lines: Vec<String>,
}

/// How much of the person's uncommitted work must be gone before we warn.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strictness {
    /// Nothing shows that the agent replaced the file, so the file must be empty, gone, or as git has it.
    AllLines,
    /// The agent rewrote the whole file, and may have changed some lines on purpose.
    MostLines,
    /// The file was deleted, or replaced without being read.
    AnyLine,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_omits_empties_and_tolerates_new_fields() {
        let change = Change { path: "a.py".into(), after: Some("1".into()), added: 2, ..Change::default() };
        assert_eq!(serde_json::to_string(&change).unwrap(), r#"{"path":"a.py","after":"1","added":2}"#);
        let later = r#"{"path":"a.py","after":"1","added":2,"colour":"red"}"#;
        assert_eq!(serde_json::from_str::<Change>(later).unwrap(), change);
    }
}
