//! Notices calls and edits that go over old ground: as waste one by one, and as a `cycle` when they pile up.

use std::collections::VecDeque;

use super::Engine;
use crate::evidence::{Verdict, digest, is_debugging};
use crate::facts::{
    Action, BlobId, Call, CallId, CallResult, Change, CheckKind, Recent, Record, Signal, TreeId, Waste,
    push_bounded,
};
use crate::text::{excerpt, list_first, short_hash};

/// A cycle is this many stale results among the latest [`WINDOW`], one of them seen for the third time.
const STALE_IN_CYCLE: usize = 6;
const WINDOW: usize = 8;
/// How many changes in a row must each lead back to an earlier tree.
const RETURNS_IN_CYCLE: u32 = 4;
/// For this many calls after a poll, a repeated look is part of the wait.
const LOOKS_PER_WAIT: u8 = 2;
const KEPT_VERSIONS: usize = 8;

#[derive(Default)]
pub struct Repetition {
    /// How often each call, and each result, has been seen since the tree last changed.
    sightings: Recent<String, u32>,
    /// The latest calls, each with the times that its result had been seen before.
    window: VecDeque<(String, u32)>,
    looks_left: u8,
    trees: Recent<TreeId, ()>,
    returns: u32,
    versions: Recent<String, Vec<Version>>,
}

/// A file's content before an edit, with the call to blame if that edit is undone.
type Version = (Option<BlobId>, Option<CallId>);

impl Repetition {
    /// Returns how often it had been seen before.
    fn sight(&mut self, key: String) -> u32 {
        let before = self.sightings.get(&key).copied().unwrap_or(0);
        self.sightings.insert(key, before.saturating_add(1));
        before
    }
}

impl Engine {
    pub(super) fn compare_result(
        &mut self,
        call: &Call,
        result: &CallResult,
        verdict: Option<&Verdict>,
        has_failed_itself: bool,
    ) {
        let sleeps = call.commands.iter().any(|command| command.starts_with("sleep "));
        if call.action == Action::Poll || sleeps {
            self.repetition.looks_left = LOOKS_PER_WAIT + 1;
        }
        let is_waiting = self.repetition.looks_left > 0 && (sleeps || call.action == Action::Read);
        self.repetition.looks_left = self.repetition.looks_left.saturating_sub(1);
        if !call.is_action() {
            return;
        }
        let said = digest(call.action, &result.output);
        let outcome = match (call.check.as_ref().filter(|check| check.kind != CheckKind::Script), verdict) {
            (Some(check), Some(Verdict::Failed(failure))) => {
                short_hash([&*check.identity(), &failure.fingerprint])
            }
            (Some(check), Some(Verdict::Passed { .. })) => short_hash([&*check.identity()]),
            // Asked for a file again, a read tool may only say that it has not changed.
            _ if !call.is_shell && call.action == Action::Read => call.key.clone(),
            _ => short_hash([&*call.key, said.as_deref().unwrap_or_default()]),
        };
        let repeats = self.repetition.sight(outcome);
        let waste = match call.action {
            _ if has_failed_itself => Some(Waste::InvalidAttempt),
            Action::Read if repeats > 0 && !is_waiting => Some(Waste::RepeatedSearch),
            Action::Test | Action::Run if repeats > 0 && call.check.is_some() && !is_waiting => {
                Some(Waste::RepeatedTest)
            }
            _ => None,
        };
        waste.inspect(|waste| self.record(Record::CallWasted { call_id: call.id.clone(), waste: *waste }));

        // An edit outside the tree, or a new sub-agent, is answered in the same words whatever it did.
        let is_receipt = matches!(call.action, Action::Edit | Action::Delegate) && !has_failed_itself;
        let tool = call
            .commands
            .first()
            .filter(|_| call.action != Action::Read)
            .and_then(|command| command.split(' ').next());
        let echoes = said
            .filter(|_| !is_receipt)
            .map_or(0, |said| self.repetition.sight(short_hash([tool.unwrap_or_default(), &said])));
        let awaits_check = self.running_commands().any(|other| other.check.is_some() && !other.leaves_job);
        if !(is_waiting || (call.action == Action::Read && awaits_check)) {
            self.watch_for_cycle(call, repeats.max(echoes));
        }
    }

    fn watch_for_cycle(&mut self, call: &Call, seen_before: u32) {
        let window = &mut self.repetition.window;
        window.push_back((excerpt(&call.title(), 50), seen_before));
        window.drain(..window.len().saturating_sub(WINDOW));
        let stale: Vec<&(String, u32)> = window.iter().filter(|(_, seen)| *seen > 0).collect();
        if stale.len() < STALE_IN_CYCLE || stale.iter().all(|(_, seen)| *seen < 2) {
            return;
        }
        let mut calls: Vec<String> = Vec::new();
        for title in stale.iter().map(|(title, _)| format!("`{title}`")) {
            calls.extend(Some(title).filter(|title| !calls.contains(title)));
        }
        let message = format!(
            "Cycle: {} of the last {} calls brought results already seen, with no file changed: {}.",
            stale.len(),
            window.len(),
            list_first(calls, 3)
        );
        window.clear();
        self.raise(Signal::Cycle, message);
    }

    /// Any change makes every result worth having again.
    pub(super) fn forget_results(&mut self) {
        self.repetition.sightings = Recent::default();
        self.repetition.window.clear();
    }

    /// Call it before the snapshot is journaled. `by` is the call that made the changes, if one can be named.
    pub(super) fn compare_changes(&mut self, tree: &TreeId, changes: &[Change], by: Option<&Call>) {
        if let Some(call) =
            by.filter(|_| changes.iter().any(|change| self.state.is_out_of_scope(&change.path)))
        {
            self.record(Record::CallWasted { call_id: call.id.clone(), waste: Waste::UnrelatedChange });
        }
        // Stashing, and adding and removing prints or a scratch file, are ways of finding out.
        let stashes =
            by.is_some_and(|call| call.commands.iter().any(|command| command.starts_with("git stash")));
        if stashes
            || changes
                .iter()
                .all(|change| is_debugging(change) || change.before.is_none() || change.after.is_none())
        {
            return;
        }
        for change in changes {
            self.note_version(change, by.filter(|call| call.action == Action::Edit));
        }
        self.state.tree.clone().map(|left| self.repetition.trees.insert(left, ()));
        let has_returned = self.repetition.trees.get(tree).is_some();
        self.repetition.returns = if has_returned { self.repetition.returns + 1 } else { 0 };
        if self.repetition.returns >= RETURNS_IN_CYCLE {
            self.repetition.returns = 0;
            let paths = list_first(changes.iter().map(|change| &change.path), 3);
            self.raise(Signal::Cycle, format!("Cycle: the last {RETURNS_IN_CYCLE} edits each put {paths} back to contents that it had before."));
        }
    }

    fn note_version(&mut self, change: &Change, by: Option<&Call>) {
        let mut versions = self.repetition.versions.remove(&change.path).unwrap_or_default();
        match versions.iter().position(|(content, _)| content.is_some() && *content == change.after) {
            Some(restored) => {
                for id in versions.split_off(restored).into_iter().filter_map(|(_, id)| id) {
                    self.record(Record::CallWasted { call_id: id, waste: Waste::InvalidAttempt });
                }
            }
            None => push_bounded(
                &mut versions,
                (change.before.clone(), by.map(|call| call.id.clone())),
                KEPT_VERSIONS,
            ),
        }
        self.repetition.versions.insert(change.path.clone(), versions);
    }
}
