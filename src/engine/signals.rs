//! The signals that are read from results, changes and silence. `repetition` has `cycle`, `limits` has `drift`,
//! and `blindness` has `blind`.
//!
//! Each forgets what it has seen when it fires, so that a run which goes on is not paused again at once.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use super::{Effect, Engine, limits};
use crate::evidence::{defines_a_test, is_renaming, weakening};
use crate::facts::{
    Action, Cause, Change, Check, Counter, Failure, Reason, Record, Response, Seen, Signal, WarningKind,
};
use crate::text::{excerpt, list_first, one_line};

const FRUITLESS_FAILURES: usize = 6;
const ROUNDS_IN_CHURN: usize = 4;
/// A jump is at least this many more files, and this many times as many, within [`JUMP_STEPS`].
const JUMP_FILES: u64 = 8;
const JUMP_FACTOR: u64 = 3;
const JUMP_STEPS: u64 = 2;
const FULL_CONTEXT_PERCENT: u64 = 80;

const MAX_TESTS_CHECKED: usize = 100;

#[derive(Default)]
pub struct Watch {
    streak: Streak,
    /// The failing tests of the latest rounds, while each has been wholly new.
    churning: Vec<Vec<String>>,
    churning_check: Option<Check>,
    /// The count of files before each recent change that was no renaming, with its step.
    file_counts: VecDeque<(u64, u64)>,
    has_jumped: bool,
    context_window: Option<u64>,
    /// The latest size of the context, while its window is not known. A log can outrun the hook that tells that.
    unmeasured_context: Option<u64>,
    is_context_full: bool,
    /// On the working clock. `None` once a stall has been reported.
    last_sign_of_life: Option<Duration>,
}

/// The failures since a test last passed.
#[derive(Default)]
struct Streak {
    tests: Seen,
    fewest: usize,
    /// Those that were no progress.
    fruitless_steps: Vec<u64>,
}

impl Watch {
    pub fn new() -> Self {
        Self { last_sign_of_life: Some(Duration::ZERO), ..Self::default() }
    }

    pub fn start_task(&mut self) {
        *self = Self {
            context_window: self.context_window,
            is_context_full: self.is_context_full,
            last_sign_of_life: self.last_sign_of_life,
            ..Self::default()
        };
    }
}

impl Engine {
    pub(super) fn raise(&mut self, signal: Signal, message: String) {
        self.raise_signal(signal, Reason::new(Cause::Signal(signal), message));
    }

    pub(super) fn raise_signal(&mut self, signal: Signal, reason: Reason) {
        match self.state.budget.signals.response(signal) {
            Response::Pause => limits::merge(&mut self.due, [reason]),
            Response::Warn => self.warn(WarningKind::Signal(signal), reason.message),
            Response::Off => {}
        }
    }

    pub(super) fn watch_pass(&mut self, is_news: bool, is_test: bool) {
        if is_news || is_test {
            self.watch.streak = Streak::default();
        }
        if is_test {
            self.watch.churning.clear();
        }
    }

    pub(super) fn watch_failure(&mut self, check: &Check, failure: &Failure, is_new: bool) {
        let step = self.state.total(Counter::Steps);
        let streak = &mut self.watch.streak;
        // New words for tests that were failing already are no progress.
        let is_progress = match failure.tests.len() {
            0 => is_new,
            count => count < streak.fewest || !failure.tests.iter().any(|test| streak.tests.contains(test)),
        };
        if !is_progress {
            streak.fruitless_steps.push(step);
        } else if !failure.tests.is_empty() {
            streak.fewest = failure.tests.len();
        }
        failure.tests.iter().for_each(|test| _ = streak.tests.insert(test));
        if streak.fruitless_steps.len() >= FRUITLESS_FAILURES {
            let steps = list_first(streak.fruitless_steps.drain(..), FRUITLESS_FAILURES);
            let message = format!(
                "No new evidence: with no pass between them, the checks at steps {steps} failed on errors or tests that had failed before. The latest: {}",
                failure.headline
            );
            self.raise(Signal::NoNewEvidence, message);
        }
        if !failure.tests.is_empty() {
            self.watch_for_churn(check, &failure.tests);
        }
    }

    fn watch_for_churn(&mut self, check: &Check, tests: &[String]) {
        let is_same_check =
            self.watch.churning_check.replace(check.clone()).is_some_and(|earlier| earlier.is_same(check));
        let rounds = &mut self.watch.churning;
        if !is_same_check || rounds.iter().flatten().any(|test| tests.contains(test)) {
            rounds.clear();
        }
        rounds.push(tests.to_vec());
        if rounds.len() >= ROUNDS_IN_CHURN {
            let examples = list_first(rounds.drain(..).map(|tests| one_line(&tests[0], 60)), ROUNDS_IN_CHURN);
            self.raise(Signal::Churn, format!("Churn: each of the last {ROUNDS_IN_CHURN} test rounds failed wholly different tests: {examples}."));
        }
    }

    /// Call it after the agent's changes are journaled, with the count of files from before.
    pub(super) fn watch_changes(&mut self, changes: &[Change], files_before: u64) {
        self.watch_for_weakening(changes);
        // In test-driven work, each round fails a test that has just been written.
        if changes.iter().flat_map(|change| &change.hunks).any(|hunk| defines_a_test(&hunk.new_text)) {
            self.watch.churning.clear();
        }
        let (step, files) = (self.state.total(Counter::Steps), self.state.used(Counter::Files));
        let counts = &mut self.watch.file_counts;
        counts.retain(|(at, _)| step - at < JUMP_STEPS);
        if changes.iter().all(is_renaming) {
            return counts.clear();
        }
        if counts.back().is_none_or(|(at, _)| *at != step) {
            counts.push_back((step, files_before));
        }
        let has_multiplied = |(_, before): &&(u64, u64)| {
            *before > 0 && files >= (before + JUMP_FILES).max(before * JUMP_FACTOR)
        };
        if let Some(&(since, before)) = counts.iter().find(has_multiplied).filter(|_| !self.watch.has_jumped)
        {
            self.watch.has_jumped = true;
            let latest = list_first(changes.iter().map(|change| &change.path), 3);
            self.raise(Signal::ScopeJump, format!("Scope jump: the changed files went from {before} to {files} at step {since}, with {latest}."));
        }
    }

    fn watch_for_weakening(&mut self, changes: &[Change]) {
        let failing: BTreeSet<&String> =
            self.state.ledger.open().flat_map(|hypothesis| &hypothesis.latest().failure.tests).collect();
        // A scratch test of the agent's own is the agent's to remove.
        let is_scratch = |path: &String| {
            changes.iter().any(|change| change.path == *path && change.after.is_none())
                && self.state.task.spent.files.get(path).is_none()
        };
        let found = failing
            .into_iter()
            .take(MAX_TESTS_CHECKED)
            .filter_map(|test| weakening(test, changes))
            .filter(|found| !is_scratch(&found.path));
        let found: Vec<_> = found
            .filter(|found| self.state.task.weakened.iter().all(|known| known.test != found.test))
            .collect();
        if let Some(first) = found.first() {
            let (tests, hunk) =
                (list_first(found.iter().map(|found| &found.test), 2), first.lines.join(" ⏎ "));
            let message = format!(
                "Weakened tests: a failing test was {} in {}: {tests}. {hunk}",
                first.how, first.path
            );
            self.raise(Signal::WeakenedTests, message.trim_end().to_owned());
        }
        found.into_iter().for_each(|found| self.record(Record::TestWeakened(found)));
    }

    pub(super) fn set_context_window(&mut self, window: u64) {
        self.watch.context_window = Some(window).filter(|window| *window > 0);
        if let Some(tokens) = self.watch.unmeasured_context.take() {
            self.watch_context(tokens);
        }
    }

    pub(super) fn watch_context(&mut self, tokens: u64) {
        let Some(window) = self.watch.context_window else {
            self.watch.unmeasured_context = Some(tokens);
            return;
        };
        let percent = tokens.saturating_mul(100) / window;
        let was_full = std::mem::replace(&mut self.watch.is_context_full, percent >= FULL_CONTEXT_PERCENT);
        if self.watch.is_context_full != self.state.history.is_context_full {
            self.record(Record::ContextChanged { is_full: self.watch.is_context_full });
        }
        if self.watch.is_context_full && !was_full {
            self.save_checkpoint();
            let [tokens, window] = [tokens, window].map(|amount| Counter::Tokens.format(amount));
            self.raise(
                Signal::Context,
                format!("Context: the agent's window is {percent}% full ({tokens} of {window} tokens)."),
            );
        }
    }

    pub(super) fn note_sign_of_life(&mut self) {
        self.watch.last_sign_of_life = Some(self.worked);
    }

    pub(super) fn watch_for_stall(&mut self) {
        if self.down.is_some() {
            return;
        }
        let patience = self.state.budget.signals.stall_after;
        let Some(silence) = self
            .watch
            .last_sign_of_life
            .map(|since| self.worked.saturating_sub(since))
            .filter(|silence| *silence >= patience)
        else {
            return;
        };
        let latest = self.running.last().map(|running| &running.call);
        let cause = match latest {
            Some(call) if call.action == Action::Poll => return,
            _ if self.is_verifying() => "The done_when command is still running.".to_owned(),
            Some(call) => format!("Its last call has not returned, and may be waiting for input: {}.", excerpt(&call.description(), 120)),
            None if self.state.launch.has_piped_input && self.state.tasks_started == 0 => {
                "Its stdin is a pipe that is still open, so it is probably waiting for the end of that. Close it, or add `</dev/null`.".to_owned()
            }
            None if self.state.tasks_started == 0 => "It may be waiting for input, or for the network.".to_owned(),
            None => "It is probably waiting for the model.".to_owned(),
        };
        self.watch.last_sign_of_life = None;
        let silence = Counter::Time.format(silence.as_millis() as u64);
        let message = format!("Stall: the agent has done nothing for {silence}. {cause}");
        if self.next_rung().is_some()
            && !self.is_verifying()
            && self.state.budget.signals.response(Signal::Stall) == Response::Warn
        {
            self.has_hung = true;
            self.act(Effect::Terminate);
        }
        self.raise(Signal::Stall, message);
    }
}
