//! Finds the files that a rollback must leave, because they hold content that it does not give back elsewhere.
//!
//! An agent may move a file, and the person may then save a new one under the old name. The old name cannot go back,
//! so to revert the new name would lose the content. Moves are known by content, so `cp` and then `rm` is one too.

use std::collections::{BTreeSet, HashSet};

use super::trail::Write;
use crate::facts::BlobId;

/// git's id for a file with no bytes, which nobody can lose.
const EMPTY: &str = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391";

/// The contents that the agent's writes have brought to one path, and taken from it.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Passage {
    pub name: String,
    gained: BTreeSet<String>,
    lost: BTreeSet<String>,
    /// The agent alone wrote here, so whatever left the path had come through the agent too.
    is_agents_alone: bool,
}

/// What a rollback does with a path.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    Restored,
    Left,
    /// It needs no restoring.
    Unlisted,
}

impl Passage {
    pub fn of(name: String, writes: &[&Write], is_agents: impl Fn(&Write) -> bool) -> Self {
        let present = writes.last().and_then(|write| write.after.as_ref()).map(BlobId::git_id);
        let contents = |side: fn(&Write) -> &Option<BlobId>| {
            let blobs =
                writes.iter().filter(|write| is_agents(write)).filter_map(|write| side(write).as_ref());
            blobs.map(BlobId::git_id).filter(|id| *id != EMPTY).map(str::to_owned).collect::<BTreeSet<_>>()
        };
        let (gained, mut lost) = (contents(|write| &write.after), contents(|write| &write.before));
        lost.retain(|id| Some(id.as_str()) != present);
        Self { name, gained, lost, is_agents_alone: writes.iter().all(|write| is_agents(write)) }
    }
}

/// The names of the restored paths that must be left after all.
pub(super) fn find(passages: &[Passage], outcome: impl Fn(&str) -> Outcome) -> HashSet<String> {
    let is_left = |passage: &&Passage| match outcome(&passage.name) {
        Outcome::Restored => false,
        Outcome::Left => true,
        Outcome::Unlisted => !passage.is_agents_alone,
    };
    let (mut newly_left, mut others): (Vec<&Passage>, Vec<&Passage>) = passages.iter().partition(is_left);
    let mut names = HashSet::new();
    // A file that is left does not get its own earlier content back, which may have moved on in turn.
    while !newly_left.is_empty() {
        let missing: HashSet<&String> = newly_left.iter().flat_map(|passage| &passage.lost).collect();
        (newly_left, others) =
            others.into_iter().partition(|passage| passage.gained.iter().any(|id| missing.contains(id)));
        names.extend(newly_left.iter().map(|passage| passage.name.clone()));
    }
    names
}
