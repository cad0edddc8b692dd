//! What a run's state keeps for each task, and what a task or a run has spent.

use std::collections::{BTreeSet, HashMap};

use super::ChangedFiles;
use crate::facts::{Action, Counter, PlanItem, ThreadId, TreeId, Weakening};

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
    /// "test_a was skipped", for each failing test that the agent has weakened.
    pub fn weakenings(&self) -> impl Iterator<Item = String> {
        self.weakened.iter().map(|found| format!("{} was {}", found.test, found.how))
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
