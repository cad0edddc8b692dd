//! Edits that put files back to contents that the files had before.

use std::collections::HashSet;

use super::wasted;
use crate::engine::calls::Calls;
use crate::engine::detectors::Finding;
use crate::evidence::is_debugging;
use crate::facts::{Action, BlobId, Call, CallId, Change, Recent, Signal, TreeId, Waste, push_bounded};
use crate::state::State;
use crate::text::list_first;

/// A cycle is this many changes in a row that each lead back to an earlier tree.
const RETURNS_IN_CYCLE: u32 = 4;
const KEPT_VERSIONS: usize = 8;

#[derive(Default)]
pub struct Reversals {
    earlier_trees: Recent<TreeId, ()>,
    returns: u32,
    /// By path, oldest first.
    versions: Recent<String, Vec<Version>>,
}

/// A file's content before an edit.
struct Version {
    content: Option<BlobId>,
    /// This call was wasted if the content comes back.
    replaced_by: Option<CallId>,
}

impl Reversals {
    /// Call this before the changes, which lead to `tree`, are journaled.
    pub fn on_changes(
        &mut self,
        state: &State,
        running: &Calls,
        tree: &TreeId,
        changes: &[Change],
    ) -> Vec<Finding> {
        let mut findings = Vec::new();
        let call = call_that_made(changes, running);
        if let Some(call) = call
            && changes.iter().any(|change| state.is_out_of_scope(&change.path))
        {
            findings.push(wasted(&call.id, Waste::UnrelatedChange));
        }
        // An agent that investigates will stash, and add and remove prints or a temporary file.
        let stashes = call.is_some_and(|call| call.stashes);
        if stashes
            || changes
                .iter()
                .all(|change| change.before.is_none() || change.after.is_none() || is_debugging(change))
        {
            return findings;
        }
        let edit = call.filter(|call| call.action == Action::Edit);
        for change in changes {
            findings.extend(self.undone_edits(change, edit).map(|id| wasted(&id, Waste::InvalidAttempt)));
        }
        if let Some(left) = &state.tree {
            self.earlier_trees.insert(left.clone(), ());
        }
        self.returns = if self.earlier_trees.get(tree).is_some() { self.returns + 1 } else { 0 };
        if self.returns >= RETURNS_IN_CYCLE {
            self.returns = 0;
            let paths = list_first(changes.iter().map(|change| &change.path), 3);
            let message = msg!(
                "The agent repeats itself: the last %{returns_in_cycle} edits each put %{paths} back to contents that it had before.",
                returns_in_cycle = RETURNS_IN_CYCLE,
                paths
            );
            findings.push(Finding::signal(Signal::Cycle, message));
        }
        findings
    }

    /// Remembers the version that `change` replaces, or returns the earlier edits that `change` takes back.
    fn undone_edits(&mut self, change: &Change, edit: Option<&Call>) -> impl Iterator<Item = CallId> {
        let mut versions = self.versions.remove(&change.path).unwrap_or_default();
        let mut undone = Vec::new();
        match versions.iter().position(|version| version.content.is_some() && version.content == change.after)
        {
            Some(restored) => undone = versions.split_off(restored),
            None => {
                let version =
                    Version { content: change.before.clone(), replaced_by: edit.map(|call| call.id.clone()) };
                push_bounded(&mut versions, version, KEPT_VERSIONS);
            }
        }
        self.versions.insert(change.path.clone(), versions);
        undone.into_iter().filter_map(|version| version.replaced_by)
    }
}

/// The call that names one of these changes, or else the latest call that may write anywhere.
fn call_that_made<'a>(changes: &[Change], running: &'a Calls) -> Option<&'a Call> {
    let changed: HashSet<&String> = changes.iter().flat_map(Change::paths).collect();
    let naming = running.writing().find(|call| call.paths().any(|path| changed.contains(path)));
    naming.or_else(|| running.writing().filter(|call| call.may_write_anywhere()).last())
}
