//! What a snapshot tells the rest of the program.
//!
//! These types are stored in journals, so a field is never renamed and a new one needs a default.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Names the state of every covered file. Equal states have equal ids, in any store.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TreeId(pub(super) String);

/// Names one file's content, kind and permissions.
///
/// For a file that was not captured, it follows the size and modification time instead of the content.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct BlobId(pub(super) String);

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

/// A new state of the working tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    pub tree: TreeId,
    /// The changes since the previous snapshot, ordered by path.
    ///
    /// Empty when files only came under coverage, or only a folder's permissions changed.
    pub changes: Vec<Change>,
}

/// What happened to one file between two snapshots.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Change {
    /// Relative to the root. Bytes that are not UTF-8 are written as `\xNN`.
    pub path: String,
    /// `None` if the file is new. After a rename, what the old path held.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<BlobId>,
    /// `None` if the file was deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<BlobId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renamed_from: Option<String>,
    /// Lines added.
    #[serde(skip_serializing_if = "is_zero")]
    pub added: u32,
    /// Lines removed.
    #[serde(skip_serializing_if = "is_zero")]
    pub removed: u32,
    /// Lines added and removed since the task first changed this file, if this is not the first time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub net_lines: Option<(u32, u32)>,
    /// It wiped out a content that was never committed or staged.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub wipes_uncommitted: bool,
    /// Empty for a file that is binary or was not captured. The last may span several edits.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hunks: Vec<Hunk>,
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
    /// The added lines, likewise.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub new_text: String,
    /// The headings of the blocks that it lies in, innermost first, and then any that its last line decorates.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub context: String,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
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
