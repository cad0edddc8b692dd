//! `churn`: each fix breaks other tests.

use super::Finding;
use crate::evidence::defines_a_test;
use crate::facts::{Change, Check, Signal};
use crate::text::{list_first, one_line};

const ROUNDS: usize = 4;

#[derive(Default)]
pub struct ChurnDetector {
    check: Option<Check>,
    /// The failing tests of the latest rounds of that check. No test is in two rounds.
    rounds: Vec<Vec<String>>,
}

impl ChurnDetector {
    pub fn on_failure(&mut self, check: &Check, tests: &[String]) -> Option<Finding> {
        if tests.is_empty() {
            return None;
        }
        let is_same_check = self.check.replace(check.clone()).is_some_and(|earlier| earlier.is_same(check));
        if !is_same_check || self.rounds.iter().flatten().any(|test| tests.contains(test)) {
            self.rounds.clear();
        }
        self.rounds.push(tests.to_vec());
        if self.rounds.len() < ROUNDS {
            return None;
        }
        let examples = list_first(self.rounds.drain(..).map(|tests| one_line(&tests[0], 60)), ROUNDS);
        let message = msg!(
            "The failures keep changing: each of the last %{rounds} full test runs failed other tests: %{examples}.",
            rounds = ROUNDS,
            examples
        );
        Some(Finding::signal(Signal::Churn, message))
    }

    /// In test-driven work, each round fails a test that has just been written.
    pub fn on_changes(&mut self, changes: &[Change]) {
        if !self.rounds.is_empty()
            && changes.iter().flat_map(|change| &change.hunks).any(|hunk| defines_a_test(&hunk.new_text))
        {
            self.rounds.clear();
        }
    }
}
