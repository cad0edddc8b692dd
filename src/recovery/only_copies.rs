//! Finds the files that a rollback must leave, because they have the only copy of some content.
//!
//! An agent may move a file, and the person may then save a new file under the old name. The old name cannot be
//! restored, so reverting the new name would lose the content. Moves are detected by content, so `cp` followed
//! by `rm` is a move too.

use std::collections::{BTreeSet, HashSet};

use super::restore_points::PathWrite;
use crate::facts::BlobId;

/// git's id for an empty file, which has no content to lose.
const EMPTY: &str = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391";

/// The contents that the agent's writes have put at one path, and removed from it.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct ContentFlow {
    pub name: String,
    gained: BTreeSet<String>,
    lost: BTreeSet<String>,
    /// Only the agent wrote to this path, so any content that left the path had been put there by the agent.
    has_only_agent_writes: bool,
}

/// What a rollback does with a path.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PathOutcome {
    Restored,
    Left,
    /// The path needs no restoring.
    Unlisted,
}

impl ContentFlow {
    pub fn of(name: String, writes: &[&PathWrite], is_agents: impl Fn(&PathWrite) -> bool) -> Self {
        let present = writes.last().and_then(|write| write.after.as_ref()).map(BlobId::git_id);
        let contents = |side: fn(&PathWrite) -> &Option<BlobId>| {
            let blobs =
                writes.iter().filter(|write| is_agents(write)).filter_map(|write| side(write).as_ref());
            blobs.map(BlobId::git_id).filter(|id| *id != EMPTY).map(str::to_owned).collect::<BTreeSet<_>>()
        };
        let gained = contents(|write| &write.after);
        let mut lost = contents(|write| &write.before);
        lost.retain(|id| Some(id.as_str()) != present);
        Self { name, gained, lost, has_only_agent_writes: writes.iter().all(|write| is_agents(write)) }
    }
}

/// The names of the restored paths that must be left after all.
pub(super) fn find(flows: &[ContentFlow], outcome: impl Fn(&str) -> PathOutcome) -> HashSet<String> {
    let is_left = |flow: &&ContentFlow| match outcome(&flow.name) {
        PathOutcome::Restored => false,
        PathOutcome::Left => true,
        PathOutcome::Unlisted => !flow.has_only_agent_writes,
    };
    let (mut newly_left, mut others): (Vec<&ContentFlow>, Vec<&ContentFlow>) =
        flows.iter().partition(is_left);
    let mut names = HashSet::new();
    // A file that is left does not get its earlier content back. So each file that received such content must be
    // left too, and the same then applies to the earlier content of that file.
    while !newly_left.is_empty() {
        let missing: HashSet<&String> = newly_left.iter().flat_map(|flow| &flow.lost).collect();
        (newly_left, others) =
            others.into_iter().partition(|flow| flow.gained.iter().any(|id| missing.contains(id)));
        names.extend(newly_left.iter().map(|flow| flow.name.clone()));
    }
    names
}
