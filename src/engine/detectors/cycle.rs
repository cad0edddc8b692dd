//! `cycle`: calls teach the agent nothing, or edits undo each other. Each repeat is waste, and many are a cycle.
//!
//! A sub-agent does not know what another thread has seen, so each thread is judged by its own calls.

mod lesson;
mod recent_calls;
mod reversals;

use self::lesson::KnownResults;
use self::recent_calls::RecentCalls;
use self::reversals::Reversals;
use super::Finding;
use crate::engine::calls::Calls;
use crate::evidence::{Reading, Verdict};
use crate::facts::{
    Action, Call, CallId, Change, CheckKind, Effect, Recent, Record, Seen, Signal, ThreadId, TreeId, Waste,
};
use crate::state::State;

/// For this many calls after a poll, a repeated read is part of the wait.
const READS_PER_WAIT: u8 = 2;
/// A log may stop showing where responses begin. So no more calls than this are taken for one response.
const MAX_BATCH: u8 = 16;

#[derive(Default)]
pub struct CycleDetector {
    threads: Recent<ThreadId, Thread>,
    /// The keys of the edits that have applied. The same edit once more changes nothing.
    applied_edits: Seen,
    /// How often the files have changed. What a thread has seen is valid until this number grows.
    changes: u64,
    /// A snapshot has shown a write since the latest result.
    has_seen_write: bool,
    reversals: Reversals,
}

#[derive(Default)]
struct Thread {
    /// [`CycleDetector::changes`] at the thread's latest result.
    changes: u64,
    known: KnownResults,
    recent: RecentCalls,
    reads_left_in_wait: u8,
    /// How many calls of the latest response have had no effect. `None` if the log shows no responses.
    mistakes_in_response: Option<u8>,
}

pub struct FinishedCall<'a> {
    pub call: &'a Call,
    pub output: &'a str,
    pub reading: Option<&'a Reading>,
    /// The call itself was wrong, like an edit that does not apply or a command that does not exist.
    pub is_invalid: bool,
}

impl FinishedCall<'_> {
    fn has_failed(&self) -> bool {
        self.is_invalid || self.reading.is_some_and(|reading| matches!(reading.verdict, Verdict::Failed(_)))
    }
}

impl CycleDetector {
    /// The model has answered again, so the model has read the results of this thread's earlier calls.
    pub fn on_response(&mut self, thread: &ThreadId) {
        let history = self.threads.remove(thread).unwrap_or_default();
        self.threads.insert(thread.clone(), Thread { mistakes_in_response: Some(0), ..history });
    }

    pub fn on_result(&mut self, finished: &FinishedCall, running: &Calls) -> Vec<Finding> {
        let call = finished.call;
        let has_seen_write = std::mem::take(&mut self.has_seen_write);
        // `sed -i` succeeds even if its pattern matches nothing.
        let has_replaced_nothing =
            call.has_effect(Effect::Substitute) && !call.writes.is_empty() && !has_seen_write;
        let is_failed_edit = call.action == Action::Edit && (finished.is_invalid || has_replaced_nothing);
        if may_change_files_unseen(finished) && self.applied_edits.insert(&call.key) {
            self.forget_results();
        }

        let mut thread = self.threads.remove(&call.thread).unwrap_or_default();
        if thread.changes != self.changes {
            thread.changes = self.changes;
            thread.known = KnownResults::default();
            thread.recent = RecentCalls::default();
        }
        let findings = thread.on_result(finished, running, is_failed_edit);
        self.threads.insert(call.thread.clone(), thread);
        findings
    }

    /// After a change of files, any result is worth getting again.
    pub fn forget_results(&mut self) {
        self.changes += 1;
    }

    /// A snapshot shows that some file was written, though that file may not count as work.
    pub fn on_write(&mut self) {
        self.has_seen_write = true;
    }

    /// Call this before the changes, which lead to `tree`, are journaled.
    pub fn on_changes(
        &mut self,
        state: &State,
        running: &Calls,
        tree: &TreeId,
        changes: &[Change],
    ) -> Vec<Finding> {
        self.reversals.on_changes(state, running, tree, changes)
    }
}

impl Thread {
    fn on_result(&mut self, finished: &FinishedCall, running: &Calls, is_failed_edit: bool) -> Vec<Finding> {
        let &FinishedCall { call, reading, is_invalid, .. } = finished;
        let is_read = call.action == Action::Read;
        if call.action == Action::Poll || call.sleeps {
            self.reads_left_in_wait = READS_PER_WAIT + 1;
        }
        // A test that fails after a `sleep` is a failure all the same.
        let is_failed_test =
            finished.has_failed() && reading.is_some_and(|reading| reading.check.kind == CheckKind::Test);
        let is_waiting = self.reads_left_in_wait > 0 && (call.sleeps || is_read) && !is_failed_test;
        self.reads_left_in_wait = self.reads_left_in_wait.saturating_sub(1);
        if !call.is_action() {
            return Vec::new();
        }

        let lesson = self.known.learn(finished);
        let waste = match call.action {
            _ if is_invalid => Some(Waste::InvalidAttempt),
            _ if !lesson.is_exact_repeat || is_waiting => None,
            Action::Read => Some(Waste::RepeatedSearch),
            Action::Test | Action::Run if call.check.is_some() => Some(Waste::RepeatedTest),
            _ => None,
        };
        let mut findings = Vec::from_iter(waste.map(|waste| wasted(&call.id, waste)));

        let awaits_check =
            is_read && running.commands().any(|other| other.check.is_some() && !other.leaves_job);
        if is_waiting || awaits_check {
            return findings;
        }
        // A log can be late in showing a new response. So an identical call always counts as a new mistake.
        if (is_invalid || is_failed_edit) && !self.is_first_mistake() && !lesson.is_exact_repeat {
            return findings;
        }
        let cycle = self.recent.add(finished, lesson, is_failed_edit);
        findings.extend(cycle.map(|message| Finding::signal(Signal::Cycle, message)));
        findings
    }

    /// The calls of one response are all made before the model sees any error, so they are one mistake.
    fn is_first_mistake(&mut self) -> bool {
        let Some(mistakes) = &mut self.mistakes_in_response else { return true };
        *mistakes = mistakes.saturating_add(1);
        *mistakes == 1 || *mistakes > MAX_BATCH
    }
}

/// Whether the call has edited a file that snapshots may not cover, such as one in another worktree.
fn may_change_files_unseen(finished: &FinishedCall) -> bool {
    let call = finished.call;
    let names_content = call.targets.iter().any(|target| target.effect != Effect::Touch);
    let is_edit = matches!(call.action, Action::Edit | Action::EditAndTest);
    // An edit tool fails unless it has applied its edit. A command can succeed with no effect.
    let is_sure = if call.is_shell { is_edit && names_content && call.writes.is_empty() } else { is_edit };
    is_sure && !finished.is_invalid
}

fn wasted(call: &CallId, waste: Waste) -> Finding {
    Record::CallWasted { call_id: call.clone(), waste }.into()
}
