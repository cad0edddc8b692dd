//! The ledger: each failure, the tries to fix it, and their results.

use std::cmp::Reverse;

use serde::Serialize;

use crate::evidence::{first_sentence, is_debugging, reworks};
use crate::facts::{Change, Check, Correction, Failure, LedgerPosition, push_bounded};
use crate::text::{Message, list_first};

const MAX_HYPOTHESES: usize = 200;
const KEPT_ATTEMPTS: usize = 25;
const KEPT_COMPLAINTS: usize = 100;
const KEPT_EDITS: usize = 100;
const EDITS_PER_ATTEMPT: usize = 8;
/// Diffs use most of a ledger's memory, so only the latest tries on the latest failures keep their diffs.
const TRIES_WITH_DIFFS: usize = 6;
const HYPOTHESES_WITH_DIFFS: usize = 20;

/// One failure, and the tries to fix it.
#[derive(Debug, Clone, PartialEq)]
pub struct Hypothesis {
    /// From 1.
    pub number: u32,
    pub check: Check,
    /// Each time that the failure was seen, oldest first. Never empty.
    pub attempts: Vec<Attempt>,
    pub retries: u64,
    pub standing: HypothesisStanding,
    /// How many of the run's edits came before the latest attempt.
    edits_seen: u64,
    /// The same for the calls that may have changed something.
    tries_seen: u64,
    /// If the same tests had failed before with another message: the step of that failure.
    reworded_from: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum HypothesisStanding {
    Open,
    /// The failure is still there, and what was tried has been given up.
    RuledOut,
    Solved,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Attempt {
    pub step: u64,
    pub failure: Failure,
    /// The theory that the agent gave before this attempt.
    pub theory: Option<String>,
    pub edits: Vec<Change>,
    /// The last edit on one line: its path, and what the edit wrote.
    pub edit_in_brief: String,
    /// The agent only investigated, or ran the check again with no change, so this attempt is no retry.
    pub is_investigation: bool,
}

impl HypothesisStanding {
    pub fn label(self) -> &'static str {
        match self {
            Self::Open => tr!("open"),
            Self::RuledOut => tr!("ruled out"),
            Self::Solved => tr!("solved"),
        }
    }
}

impl Hypothesis {
    pub fn is_solved(&self) -> bool {
        self.standing == HypothesisStanding::Solved
    }

    pub fn latest(&self) -> &Attempt {
        self.attempts.last().expect("a hypothesis starts with its first attempt")
    }

    /// The step at which these tests were first seen to fail.
    pub fn first_step(&self) -> u64 {
        self.reworded_from.unwrap_or(self.attempts[0].step)
    }

    /// The agent's latest theory about the failure.
    pub fn theory(&self) -> Option<&str> {
        self.attempts.iter().rev().find_map(|attempt| attempt.theory.as_deref())
    }

    /// The failing tests, or else the command.
    pub fn subject(&self) -> Message {
        match self.latest().failure.tests.as_slice() {
            [] => format!("`{}`", self.check.label).into(),
            tests => list_first(tests, 1),
        }
    }

    /// The steps at which the failure was seen, without the investigations.
    pub fn counted_steps(&self) -> Vec<u64> {
        let seen =
            self.attempts.iter().filter(|attempt| !attempt.is_investigation).map(|attempt| attempt.step);
        let steps: Vec<u64> = self.reworded_from.into_iter().chain(seen).collect();
        steps[steps.len().saturating_sub(self.retries as usize + 1)..].to_vec()
    }

    /// The attempts after the first that changed files, latest first.
    pub fn failed_fixes(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts
            .iter()
            .skip(1)
            .rev()
            .filter(|attempt| !attempt.is_investigation && !attempt.edits.is_empty())
    }

    fn has_same_tests(&self, failure: &Failure) -> bool {
        !failure.tests.is_empty() && self.latest().failure.tests == failure.tests
    }
}

impl Attempt {
    fn forget_diffs(&mut self) {
        for edit in &mut self.edits {
            edit.hunks = Vec::new();
        }
    }
}

fn in_brief(edits: &[Change]) -> String {
    let Some(edit) = edits.last() else { return "-".to_owned() };
    let written = edit
        .hunks
        .iter()
        .flat_map(|hunk| hunk.new_text.lines())
        .map(str::trim)
        .rfind(|line| line.contains(char::is_alphanumeric));
    let others = edits.iter().filter(|other| other.path != edit.path).count();
    let others = if others > 0 { format!(" (+{others})") } else { String::new() };
    format!(
        "{}{others}: {}",
        edit.path,
        written.map_or_else(|| format!("+{} -{}", edit.added, edit.removed), str::to_owned)
    )
}

/// The person has said that the work is wrong. That is evidence, also where no check shows a failure.
#[derive(Debug, Clone, PartialEq)]
pub struct Complaint {
    pub task: u32,
    /// The step after which the complaint came.
    pub step: u64,
    pub text: String,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ledger {
    pub complaints: Vec<Complaint>,
    pub hypotheses: Vec<Hypothesis>,
    opened: u32,
    /// The agent's latest edits, each with its number.
    edits: Vec<(u64, Change)>,
    edits_made: u64,
    tries_made: u64,
    /// What the agent has said since the latest failure: a theory, or else its first sentence.
    theory: Option<String>,
}

impl Ledger {
    /// The failures that no pass has shown to be gone.
    pub fn open(&self) -> impl DoubleEndedIterator<Item = &Hypothesis> {
        self.hypotheses.iter().filter(|hypothesis| !hypothesis.is_solved())
    }

    /// The open failure that was seen last.
    pub fn current(&self) -> Option<&Hypothesis> {
        self.open().max_by_key(|hypothesis| hypothesis.latest().step)
    }

    /// The open failure of this check that was seen last.
    pub fn current_of(&self, check: &Check) -> Option<&Hypothesis> {
        self.open().filter(|open| open.check.is_same(check)).max_by_key(|open| open.latest().step)
    }

    /// Unsolved before solved, and the latest first.
    pub fn by_relevance(&self) -> Vec<&Hypothesis> {
        let mut hypotheses: Vec<&Hypothesis> = self.hypotheses.iter().rev().collect();
        hypotheses.sort_by_key(|hypothesis| (hypothesis.is_solved(), Reverse(hypothesis.latest().step)));
        hypotheses
    }

    pub fn get(&self, number: u32) -> Option<&Hypothesis> {
        self.hypotheses.iter().find(|hypothesis| hypothesis.number == number)
    }

    pub fn retries(&self) -> u64 {
        self.open().map(|hypothesis| hypothesis.retries).max().unwrap_or(0)
    }

    pub fn peak_retries(&self) -> u64 {
        self.hypotheses.iter().map(|hypothesis| hypothesis.retries).max().unwrap_or(0)
    }

    /// Where a failure belongs.
    pub fn place(&self, failure: &Failure) -> LedgerPosition {
        let is_known = |hypothesis: &&Hypothesis| {
            hypothesis.attempts.iter().any(|attempt| attempt.failure.fingerprint == failure.fingerprint)
        };
        let known = self.open().find(is_known);
        let afresh = LedgerPosition { hypothesis: self.opened + 1, retries: 0, is_investigation: false };
        let Some(hypothesis) = known.or_else(|| self.latest_with_same_tests(failure)) else { return afresh };
        let edits = || self.edits_since(hypothesis.edits_seen);
        let again = |more: u64| LedgerPosition {
            hypothesis: hypothesis.number,
            retries: hypothesis.retries + more,
            is_investigation: more == 0,
        };
        let last_guess = hypothesis.attempts.iter().rfind(|attempt| !attempt.is_investigation);
        let has_edits = edits().next().is_some();
        let is_plain_rerun = known.is_some() && !has_edits && self.tries_made == hypothesis.tries_seen;
        if is_plain_rerun || (has_edits && edits().all(is_debugging)) {
            again(0)
        } else if known.is_some() {
            again(1)
        } else if last_guess.is_some_and(|guess| reworks(&guess.edits, edits())) {
            // Only a second guess at the same lines shows that the first edit was a guess too.
            again(1 + u64::from(hypothesis.reworded_from.is_some() && hypothesis.retries == 0))
        } else {
            afresh
        }
    }

    /// The agent's edits since the failure was last seen. `None` if there are more than we keep.
    pub fn edits_after(&self, hypothesis: &Hypothesis) -> Option<Vec<&Change>> {
        let edits: Vec<&Change> = self.edits_since(hypothesis.edits_seen).collect();
        (edits.len() as u64 == self.edits_made - hypothesis.edits_seen).then_some(edits)
    }

    /// The agent has done something that could fix a failure, although no snapshot may show it.
    pub fn note_try(&mut self) {
        self.tries_made += 1;
    }

    pub fn note_edits(&mut self, changes: &[&Change]) {
        if self.open().next().is_some() {
            for change in changes.iter().take(KEPT_EDITS) {
                self.edits_made += 1;
                push_bounded(&mut self.edits, (self.edits_made, (*change).clone()), KEPT_EDITS);
            }
        }
    }

    pub fn note_complaint(&mut self, complaint: Complaint) {
        push_bounded(&mut self.complaints, complaint, KEPT_COMPLAINTS);
    }

    pub fn complaints_in(&self, task: u32) -> impl DoubleEndedIterator<Item = &Complaint> {
        self.complaints.iter().filter(move |complaint| complaint.task == task)
    }

    pub fn note_theory(&mut self, text: &str, theory: Option<&String>) {
        self.theory = theory.cloned().or(self.theory.take()).or_else(|| first_sentence(text));
    }

    pub fn note_failure(&mut self, position: LedgerPosition, step: u64, check: &Check, failure: &Failure) {
        let theory = self.theory.take();
        let known = self.hypotheses.iter().position(|hypothesis| hypothesis.number == position.hypothesis);
        let index = known.unwrap_or_else(|| self.open_hypothesis(position.hypothesis, check, failure));
        let mut edits: Vec<Change> = self
            .edits_since(self.hypotheses[index].edits_seen)
            .rev()
            .take(EDITS_PER_ATTEMPT)
            .cloned()
            .collect();
        edits.reverse();
        let hypothesis = &mut self.hypotheses[index];
        // What the agent said before a failure first appeared is no theory about that failure.
        let theory = if known.is_some() || hypothesis.reworded_from.is_some() { theory } else { None };
        let attempt = Attempt {
            step,
            failure: failure.clone(),
            theory,
            edit_in_brief: in_brief(&edits),
            edits,
            is_investigation: position.is_investigation,
        };
        push_bounded(&mut hypothesis.attempts, attempt, KEPT_ATTEMPTS);
        let mut tries = 0;
        for attempt in hypothesis.attempts.iter_mut().rev() {
            if tries >= TRIES_WITH_DIFFS {
                attempt.forget_diffs();
            }
            tries += usize::from(!attempt.is_investigation);
        }
        hypothesis.retries = position.retries;
        hypothesis.standing = HypothesisStanding::Open;
        hypothesis.edits_seen = self.edits_made;
        hypothesis.tries_seen = self.tries_made;
    }

    fn open_hypothesis(&mut self, number: u32, check: &Check, failure: &Failure) -> usize {
        let earlier =
            self.latest_with_same_tests(failure).map(|earlier| (earlier.edits_seen, earlier.latest().step));
        if self.hypotheses.len() >= MAX_HYPOTHESES {
            let least = (0..self.hypotheses.len())
                .min_by_key(|index| (self.hypotheses[*index].retries, self.hypotheses[*index].latest().step));
            self.hypotheses.remove(least.unwrap_or(0));
        }
        if let Some(old) = self.hypotheses.iter_mut().rev().nth(HYPOTHESES_WITH_DIFFS - 1) {
            old.attempts.iter_mut().for_each(Attempt::forget_diffs);
        }
        self.opened = self.opened.max(number);
        self.hypotheses.push(Hypothesis {
            number,
            check: check.clone(),
            attempts: Vec::new(),
            retries: 0,
            standing: HypothesisStanding::Open,
            edits_seen: earlier.map_or(self.edits_made, |(edits_seen, _)| edits_seen),
            tries_seen: self.tries_made,
            reworded_from: earlier.map(|(_, step)| step),
        });
        self.hypotheses.len() - 1
    }

    pub fn note_solved(&mut self, numbers: &[u32]) {
        for hypothesis in self.hypotheses.iter_mut().filter(|hypothesis| numbers.contains(&hypothesis.number))
        {
            hypothesis.standing = HypothesisStanding::Solved;
        }
    }

    /// A replan gives up what has been retried. The count stays, because the failure is still there.
    pub fn rule_out_retried(&mut self) {
        for hypothesis in self
            .hypotheses
            .iter_mut()
            .filter(|hypothesis| hypothesis.standing == HypothesisStanding::Open && hypothesis.retries > 0)
        {
            hypothesis.standing = HypothesisStanding::RuledOut;
        }
    }

    pub fn correct(&mut self, number: u32, correction: Correction) {
        let Some(hypothesis) = self.hypotheses.iter_mut().find(|hypothesis| hypothesis.number == number)
        else {
            return;
        };
        match correction {
            Correction::NotARetry => {
                hypothesis.retries = hypothesis.retries.saturating_sub(1);
                if let Some(attempt) =
                    hypothesis.attempts.iter_mut().skip(1).rfind(|attempt| !attempt.is_investigation)
                {
                    attempt.is_investigation = true;
                }
            }
            Correction::RuledOut => {
                hypothesis.standing = HypothesisStanding::RuledOut;
                hypothesis.retries = 0;
                hypothesis.reworded_from = None;
            }
            Correction::Solved => hypothesis.standing = HypothesisStanding::Solved,
            Correction::Open => hypothesis.standing = HypothesisStanding::Open,
        }
    }

    fn edits_since(&self, seen: u64) -> impl DoubleEndedIterator<Item = &Change> {
        self.edits[self.edits.partition_point(|(number, _)| *number <= seen)..]
            .iter()
            .map(|(_, change)| change)
    }

    fn latest_with_same_tests(&self, failure: &Failure) -> Option<&Hypothesis> {
        self.open()
            .filter(|hypothesis| hypothesis.has_same_tests(failure))
            .max_by_key(|hypothesis| hypothesis.latest().step)
    }
}
