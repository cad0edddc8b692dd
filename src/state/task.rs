//! What a run's state keeps for each task, and what a task or a run has spent.

use std::collections::{BTreeSet, HashMap};

use super::ChangedFiles;
use crate::evidence::{belongs_to_tests, defines_a_test, is_document};
use crate::facts::{Action, Change, Counter, PlanItem, ThreadId, TreeId, Weakening, push_bounded};

const KEPT_TEST_EDITS: usize = 100;

/// What has been spent since some moment: the start of the task, or of the run.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Spent {
    /// By counter.
    sums: [u64; Counter::ALL.len()],
    pub files: ChangedFiles,
}

/// What starts again from zero when a person gives an idle agent a prompt.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Task {
    pub goal: Option<String>,
    pub spent: Spent,
    /// Paths that a person has allowed at a pause for `drift` or `confirm`.
    pub accepted_paths: BTreeSet<String>,
    /// Paths that a person has taken out of the write scope.
    pub follow_up_paths: BTreeSet<String>,
    /// The changed files that are outside the write scope.
    pub out_of_scope: BTreeSet<String>,
    pub steps_at_checkpoint: u64,
    pub extensions: u32,
    pub was_replanned_automatically: bool,
    /// What was last learned, unless a decision or a repeated failure has come since.
    pub new_evidence: Option<String>,
    pub plan: Vec<PlanItem>,
    /// The other problems that the agent says that it has noticed.
    pub issues: Vec<String>,
    pub weakened: Vec<Weakening>,
    /// The run's count of steps when the task began.
    pub first_step: u64,
    /// The step at which the agent first changed a file that is neither a test nor a document.
    pub first_code_change: Option<u64>,
    /// The agent's latest edits that wrote tests or their data, each with its step.
    pub test_edits: Vec<(u64, Change)>,
    /// The latest step at which a check did better than before, or passed on changed code.
    pub improved_at: Option<u64>,
    /// The latest event that a person should see and need not act on, with its step.
    pub notice: Option<(u64, String)>,
    /// The latest run of `done_when`, unless the agent has made a call since.
    pub done_check: Option<DoneCheck>,
    pub hand_backs: u32,
    /// Each thread's latest action that counted, because the next action may share its step.
    pub last_actions: HashMap<ThreadId, Action>,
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
    pub fn weakenings(&self) -> impl Iterator<Item = String> {
        self.weakened.iter().map(Weakening::describe)
    }
}

impl Spent {
    pub fn amount(&self, counter: Counter) -> u64 {
        if counter == Counter::Files { self.files.count() } else { self.sums[counter as usize] }
    }

    pub fn add(&mut self, counter: Counter, amount: u64) {
        self.sums[counter as usize] = self.amount(counter).saturating_add(amount);
    }

    pub fn remove(&mut self, counter: Counter, amount: u64) {
        self.sums[counter as usize] = self.amount(counter).saturating_sub(amount);
    }
}
