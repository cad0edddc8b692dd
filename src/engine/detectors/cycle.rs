//! `cycle`: calls and edits repeat earlier ones. Each repeat is waste, and many repeats are a cycle.

use std::collections::{HashSet, VecDeque};

use super::Finding;
use crate::engine::calls::Calls;
use crate::evidence::{Reading, Verdict, digest, is_debugging};
use crate::facts::{
    Action, BlobId, Call, CallId, Change, CheckKind, Recent, Record, Signal, TreeId, Waste, push_bounded,
};
use crate::state::State;
use crate::text::{excerpt, list_first, short_hash};

/// A cycle is this many repeated results among the latest [`WINDOW`], with one result seen for the third time.
const REPEATS_IN_CYCLE: usize = 6;
const WINDOW: usize = 8;
/// A cycle is also this many changes in a row that each lead back to an earlier tree.
const RETURNS_IN_CYCLE: u32 = 4;
/// For this many calls after a poll, a repeated read is part of the wait.
const READS_PER_WAIT: u8 = 2;
const KEPT_VERSIONS: usize = 8;

#[derive(Default)]
pub struct CycleDetector {
    /// How often each result has been seen since the tree last changed.
    result_counts: Recent<String, u32>,
    /// The titles of the latest calls, each with how often its result had been seen before.
    window: VecDeque<(String, u32)>,
    reads_left_in_wait: u8,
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

pub struct FinishedCall<'a> {
    pub call: &'a Call,
    pub output: &'a str,
    pub reading: Option<&'a Reading>,
    /// The call itself was wrong, like an edit that does not apply or a command that does not exist.
    pub is_invalid: bool,
}

impl CycleDetector {
    pub fn on_result(&mut self, finished: &FinishedCall, running: &Calls) -> Vec<Finding> {
        let &FinishedCall { call, output, reading, is_invalid } = finished;
        let check = reading.map(|reading| &reading.check);
        let verdict = reading.map(|reading| &reading.verdict);
        let is_read = call.action == Action::Read;
        if call.action == Action::Poll || call.sleeps {
            self.reads_left_in_wait = READS_PER_WAIT + 1;
        }
        let is_waiting = self.reads_left_in_wait > 0 && (call.sleeps || is_read);
        self.reads_left_in_wait = self.reads_left_in_wait.saturating_sub(1);
        if !call.is_action() {
            return Vec::new();
        }

        let output_digest = digest(call.action, output);
        let repeats = self.count(match (check.filter(|check| check.kind != CheckKind::Script), verdict) {
            (Some(check), Some(Verdict::Failed(failure))) => {
                short_hash([&*check.identity(), &failure.fingerprint])
            }
            (Some(check), Some(Verdict::Passed { .. })) => short_hash([&*check.identity()]),
            // When a read tool is asked for a file again, it may only say that the file has not changed.
            _ if !call.is_shell && is_read => call.key.clone(),
            _ => short_hash([&*call.key, output_digest.as_deref().unwrap_or_default()]),
        });
        let waste = match call.action {
            _ if is_invalid => Some(Waste::InvalidAttempt),
            _ if repeats == 0 || is_waiting => None,
            Action::Read => Some(Waste::RepeatedSearch),
            Action::Test | Action::Run if call.check.is_some() => Some(Waste::RepeatedTest),
            _ => None,
        };
        let mut findings = Vec::from_iter(waste.map(|waste| wasted(&call.id, waste)));

        // Different calls with the same output are repeats too. But every edit, and every start of a sub-agent,
        // gets the same confirmation, whatever it did.
        let is_confirmation = matches!(call.action, Action::Edit | Action::Delegate) && !is_invalid;
        let same_outputs = match output_digest {
            Some(digest) if !is_confirmation => {
                let program = call.commands.first().and_then(|command| command.split(' ').next());
                self.count(short_hash([if is_read { "" } else { program.unwrap_or_default() }, &digest]))
            }
            _ => 0,
        };
        let awaits_check =
            is_read && running.commands().any(|other| other.check.is_some() && !other.leaves_job);
        if !is_waiting && !awaits_check {
            findings.extend(self.add_to_window(call, repeats.max(same_outputs)));
        }
        findings
    }

    /// Returns how often this result had been seen before.
    fn count(&mut self, result: String) -> u32 {
        let before = self.result_counts.get(&result).copied().unwrap_or(0);
        self.result_counts.insert(result, before.saturating_add(1));
        before
    }

    fn add_to_window(&mut self, call: &Call, seen_before: u32) -> Option<Finding> {
        // Only the title of a repeat is ever shown.
        let title = if seen_before > 0 { excerpt(&call.title(), 50) } else { String::new() };
        self.window.push_back((title, seen_before));
        if self.window.len() > WINDOW {
            self.window.pop_front();
        }
        let repeats: Vec<&(String, u32)> = self.window.iter().filter(|(_, seen)| *seen > 0).collect();
        if repeats.len() < REPEATS_IN_CYCLE || repeats.iter().all(|(_, seen)| *seen < 2) {
            return None;
        }
        let mut listed = HashSet::new();
        let titles =
            repeats.iter().filter(|(title, _)| listed.insert(title)).map(|(title, _)| format!("`{title}`"));
        let message = format!(
            "Cycle: {} of the last {} calls brought results already seen, with no file changed: {}.",
            repeats.len(),
            self.window.len(),
            list_first(titles, 3)
        );
        self.window.clear();
        Some(Finding::signal(Signal::Cycle, message))
    }

    /// After a change of files, any result is worth getting again.
    pub fn forget_results(&mut self) {
        self.result_counts = Recent::default();
        self.window.clear();
    }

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
            let message = format!(
                "Cycle: the last {RETURNS_IN_CYCLE} edits each put {paths} back to contents that it had before."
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

fn wasted(call: &CallId, waste: Waste) -> Finding {
    Record::CallWasted { call_id: call.clone(), waste }.into()
}
