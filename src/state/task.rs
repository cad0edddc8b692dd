//! What a run's state keeps of its current task.

use std::collections::BTreeSet;

use super::ChangedFiles;
use crate::evidence::{belongs_to_tests, defines_a_test, is_document};
use crate::facts::{Change, Counter, PlanItem, Reversal, TreeId, Weakening, push_bounded};
use crate::text::Message;

const KEPT_TEST_EDITS: usize = 100;

/// The work on one request of the person's, with all its follow-ups.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Task {
    /// From 1. It is 0 until the run has seen a prompt.
    pub number: u32,
    pub goal: Option<String>,
    /// A person has written the goal themselves, so no prompt replaces it.
    pub is_named: bool,
    /// The number of the task's first prompt.
    pub first_prompt: u32,
    /// The run's count of steps when the task began.
    pub first_step: u64,
    pub files: ChangedFiles,
    pub reversal: Reversal,
    /// What the agent said at the end of its latest work. Its reply to "thanks" does not replace that.
    pub closing_words: Option<String>,
    /// The complaints since the person last approved of the work.
    pub complaints_in_a_row: u32,
    /// The limits that a person has switched off for the rest of the task.
    pub lifted_limits: BTreeSet<Counter>,
    /// Paths that a person has allowed at a pause for `drift` or `confirm`.
    pub accepted_paths: BTreeSet<String>,
    /// Paths that a person has taken out of the write scope.
    pub follow_up_paths: BTreeSet<String>,
    /// The changed files that are outside the write scope.
    pub out_of_scope: BTreeSet<String>,
    /// What was last learned, unless a decision or a repeated failure has come since.
    pub new_evidence: Option<Message>,
    pub plan: Vec<PlanItem>,
    /// The other problems that the agent says that it has noticed.
    pub issues: Vec<String>,
    pub weakened: Vec<Weakening>,
    /// The step at which the agent first changed a file that is neither a test nor a document.
    pub first_code_change: Option<u64>,
    /// The agent's latest edits that wrote tests or their data, each with its step.
    pub test_edits: Vec<(u64, Change)>,
    /// The latest step at which a check did better than before, or passed on changed code.
    pub improved_at: Option<u64>,
    /// The latest event that a person should see and need not act on, with its step.
    pub notice: Option<(u64, Message)>,
    /// The latest run of `done_when`, unless the agent has made a call since.
    pub done_check: Option<DoneCheck>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct DoneCheck {
    pub has_passed: bool,
    pub output: String,
    pub tree: Option<TreeId>,
}

impl Task {
    pub(super) fn note_edits(&mut self, step: u64, changes: &[&Change]) {
        for change in changes.iter().filter(|change| !is_document(&change.path)) {
            let is_test = belongs_to_tests(&change.path);
            if !is_test {
                self.first_code_change.get_or_insert(step);
            }
            if is_test || change.hunks.iter().any(|hunk| defines_a_test(&hunk.new_text)) {
                push_bounded(&mut self.test_edits, (step, (*change).clone()), KEPT_TEST_EDITS);
            }
        }
    }

    /// "test_a was skipped", for each failing test that the agent has weakened.
    pub fn weakenings(&self) -> impl Iterator<Item = Message> {
        self.weakened.iter().map(Weakening::describe)
    }
}
