//! `no_new_evidence`: checks fail again and again on errors or tests that had failed before.

use itertools::Itertools;

use super::Finding;
use crate::facts::{Counter, Failure, Seen, Signal};
use crate::state::State;
use crate::text::list_first;

const FAILURES_WITHOUT_PROGRESS: usize = 6;

/// Looks at the failures since a test last passed.
#[derive(Default)]
pub struct NoNewEvidenceDetector {
    failed_tests: Seen,
    /// How many tests failed at the latest progress.
    fewest_failing: usize,
    steps_without_progress: Vec<u64>,
}

impl NoNewEvidenceDetector {
    pub fn on_failure(&mut self, state: &State, failure: &Failure, is_new: bool) -> Option<Finding> {
        // A new message for tests that were failing already is no progress.
        let is_progress = match failure.tests.len() {
            0 => is_new,
            count => {
                count < self.fewest_failing
                    || !failure.tests.iter().any(|test| self.failed_tests.contains(test))
            }
        };
        if !is_progress {
            self.steps_without_progress.push(state.total(Counter::Steps));
        } else if !failure.tests.is_empty() {
            self.fewest_failing = failure.tests.len();
        }
        for test in &failure.tests {
            self.failed_tests.insert(test);
        }
        // A person who allows many retries must get them all.
        let allowed_retries = state.budget.limits.get(Counter::Retries).unwrap_or(0);
        let count = self.steps_without_progress.len();
        if count < FAILURES_WITHOUT_PROGRESS || count as u64 <= allowed_retries {
            return None;
        }
        let steps = list_first(self.steps_without_progress.drain(..).dedup(), FAILURES_WITHOUT_PROGRESS);
        let message = msg!(
            "No new evidence: with no pass between them, %{count} checks failed on errors or tests that had failed \
             before (steps %{steps}). The latest: %{headline}",
            count,
            steps,
            headline = failure.headline
        );
        Some(Finding::signal(Signal::NoNewEvidence, message))
    }
}
