//! What has failed, what was tried against it, and what came of that.

use crate::evidence::{Check, Failure};
use crate::workspace::{Change, Hunk};

/// One failure, and the tries on it.
#[derive(Debug, Clone, PartialEq)]
pub struct Hypothesis {
    /// From 1.
    pub number: u32,
    pub check: Check,
    /// Each time that the failure was seen, oldest first. Never empty.
    pub attempts: Vec<Attempt>,
    pub retries: u64,
    pub solved_at: Option<u64>,
    /// How many of the ledger's edits came before its latest attempt.
    edits_seen: usize,
    /// It began as the same tests as an earlier one, failing in new words.
    rewords_earlier: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Attempt {
    pub step: u64,
    pub failure: Failure,
    /// What the agent said on the way to it.
    pub statement: Option<String>,
    pub edits: Vec<Change>,
}

impl Hypothesis {
    pub fn latest(&self) -> &Attempt {
        self.attempts.last().expect("a hypothesis starts with its first attempt")
    }

    /// The agent's latest words on why it fails.
    pub fn statement(&self) -> Option<&str> {
        self.attempts.iter().rev().find_map(|attempt| attempt.statement.as_deref())
    }

    /// The failing tests, or else the command.
    pub fn subject(&self) -> String {
        match self.latest().failure.tests.as_slice() {
            [] => format!("`{}`", self.check.label),
            [test] => test.clone(),
            [test, others @ ..] => format!("{test} and {} more", others.len()),
        }
    }

    fn has_same_tests(&self, failure: &Failure) -> bool {
        !failure.tests.is_empty() && self.latest().failure.tests == failure.tests
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ledger {
    pub hypotheses: Vec<Hypothesis>,
    /// The agent's edits while any failure is open.
    edits: Vec<Change>,
    /// What the agent has said since the latest failure.
    statement: Option<String>,
}

impl Ledger {
    pub fn open(&self) -> impl DoubleEndedIterator<Item = &Hypothesis> {
        self.hypotheses.iter().filter(|hypothesis| hypothesis.solved_at.is_none())
    }

    /// The open failure that was seen last.
    pub fn current(&self) -> Option<&Hypothesis> {
        self.open().max_by_key(|hypothesis| hypothesis.latest().step)
    }

    pub fn get(&self, number: u32) -> Option<&Hypothesis> {
        self.hypotheses.iter().find(|hypothesis| hypothesis.number == number)
    }

    pub fn retries(&self) -> u64 {
        self.open().map(|hypothesis| hypothesis.retries).max().unwrap_or(0)
    }

    /// The hypothesis that a failure belongs to, and its retries with this one.
    pub fn place(&self, failure: &Failure) -> (u32, u64) {
        let is_known = |hypothesis: &&Hypothesis| {
            hypothesis.attempts.iter().any(|attempt| attempt.failure.fingerprint == failure.fingerprint)
        };
        if let Some(known) = self.open().find(is_known) {
            return (known.number, known.retries + 1);
        }
        match self.latest_with_same_tests(failure) {
            Some(guessed) if reworks(&guessed.latest().edits, &self.edits[guessed.edits_seen..]) => {
                // Only a second guess at the same lines shows that the first was one too.
                let first_guess = u64::from(guessed.rewords_earlier && guessed.retries == 0);
                (guessed.number, guessed.retries + 1 + first_guess)
            }
            _ => (self.hypotheses.len() as u32 + 1, 0),
        }
    }

    pub fn solved_by(&self, check: &Check) -> Vec<u32> {
        let solved =
            self.open().filter(|hypothesis| check.settles(&hypothesis.check, &hypothesis.latest().failure));
        solved.map(|hypothesis| hypothesis.number).collect()
    }

    pub fn note_edits(&mut self, changes: &[&Change]) {
        if self.open().next().is_some() {
            self.edits.extend(changes.iter().copied().cloned());
        }
    }

    pub fn note_statement(&mut self, text: &str) {
        self.statement = Some(text.to_owned());
    }

    pub fn note_failure(&mut self, number: u32, retries: u64, step: u64, check: &Check, failure: &Failure) {
        let statement = self.statement.take();
        let known = self.hypotheses.iter().position(|hypothesis| hypothesis.number == number);
        let index = known.unwrap_or_else(|| {
            let earlier = self.latest_with_same_tests(failure).map(|earlier| earlier.edits_seen);
            self.hypotheses.push(Hypothesis {
                number,
                check: check.clone(),
                attempts: Vec::new(),
                retries,
                solved_at: None,
                edits_seen: earlier.unwrap_or(self.edits.len()),
                rewords_earlier: earlier.is_some(),
            });
            self.hypotheses.len() - 1
        });
        let hypothesis = &mut self.hypotheses[index];
        let edits = self.edits[hypothesis.edits_seen..].to_vec();
        // Words before a failure's first sighting are no theory about it.
        let statement = statement.filter(|_| known.is_some() || hypothesis.rewords_earlier);
        hypothesis.attempts.push(Attempt { step, failure: failure.clone(), statement, edits });
        hypothesis.retries = retries;
        hypothesis.edits_seen = self.edits.len();
    }

    pub fn note_solved(&mut self, numbers: &[u32], step: u64) {
        for hypothesis in self.hypotheses.iter_mut().filter(|hypothesis| numbers.contains(&hypothesis.number))
        {
            hypothesis.solved_at = Some(step);
        }
    }

    fn latest_with_same_tests(&self, failure: &Failure) -> Option<&Hypothesis> {
        let same = self.open().filter(|hypothesis| hypothesis.has_same_tests(failure));
        same.max_by_key(|hypothesis| hypothesis.latest().step)
    }
}

/// Whether the later edits changed lines that the earlier ones had written.
fn reworks(earlier: &[Change], later: &[Change]) -> bool {
    let overlap = |written: &Hunk, replaced: &Hunk| {
        written.new_lines > 0
            && replaced.old_lines > 0
            && written.new_start < replaced.old_start.saturating_add(replaced.old_lines)
            && replaced.old_start < written.new_start.saturating_add(written.new_lines)
    };
    earlier.iter().any(|first| {
        let mut same_file =
            later.iter().filter(|second| second.path == first.path).flat_map(|second| &second.hunks);
        same_file.any(|replaced| first.hunks.iter().any(|written| overlap(written, replaced)))
    })
}
