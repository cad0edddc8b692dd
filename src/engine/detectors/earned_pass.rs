//! Decides which failures a passing check has solved, and whether the pass came from a change to the tests alone.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use super::Finding;
use crate::evidence::{
    adds_test, asks_to_change_tests, belongs_to_tests, changes_only_comments, configures_runner,
    defines_a_test, first_changed_lines, is_beside_the_work, is_debugging, is_failed_comparison,
    is_inside_test, is_script_of, reworks, shows_pass_of, shows_test_run,
};
use crate::facts::check::ExitCodeProves;
use crate::facts::{Change, Check, CheckKind, Record, Response, Signal, Weakening};
use crate::state::{Hypothesis, State};
use crate::text::{Message, list_first};

const MAX_TESTS_CHECKED: usize = 100;

/// One run of a check that has passed.
pub struct Pass<'a> {
    pub check: &'a Check,
    /// How many tests passed, if the runner said.
    pub tests: Option<u32>,
    pub output: &'a str,
    /// The check is `done_when`, which checks the whole task.
    pub is_done_when: bool,
}

/// Returns the numbers of the solved failures, and the doubts about the pass.
pub fn judge_pass(state: &State, pass: &Pass) -> (Vec<u32>, Vec<Finding>) {
    let mut solved = Vec::new();
    let mut doubts = Vec::new();
    // Most passes follow no failure, and then the goal need not be read.
    let may_change_tests = LazyCell::new(|| state.task.goal.as_deref().is_some_and(asks_to_change_tests));
    for failure in state.ledger.open() {
        let is_covered = pass.check.settles(&failure.check, &failure.latest().failure);
        if !is_covered && !pass.is_done_when {
            continue;
        }
        let existing_tests = existing_tests(state, failure);
        let missing = if *may_change_tests || !is_covered {
            None
        } else {
            missing_tests(state, failure, &existing_tests, pass)
        };
        if is_covered && missing.is_none() {
            solved.push(failure.number);
        }
        let is_of_this_task = failure.latest().step >= state.task.first_step;
        let is_test = failure.check.kind == CheckKind::Test;
        if is_of_this_task && !*may_change_tests && (is_covered || is_test) {
            doubts.extend(missing.or_else(|| changed_tests(state, failure, &existing_tests)));
        }
    }
    let is_known = |doubt: &Doubt| state.task.weakened.iter().any(|known| known.test == doubt.weakening.test);
    let Some(doubt) = doubts.into_iter().find(|doubt| !is_known(doubt)) else { return (solved, Vec::new()) };
    let mut findings = Vec::new();
    if !is_routine(state, &doubt.weakening) {
        findings.push(Finding::signal(
            Signal::WeakenedTests,
            msg!("Weakened tests: %{message}", message = doubt.message),
        ));
    }
    findings.push(Record::TestWeakened(doubt.weakening).into());
    (solved, findings)
}

/// In a chat, a person often asks for new behaviour, and the old tests must follow. That is shown, with no warning.
fn is_routine(state: &State, weakening: &Weakening) -> bool {
    // A log does not say whether it is a chat, but a second prompt shows that.
    let is_chat = state.launch.interactive || state.since_prompt.number > 1;
    let only_warns = state.budget.signals.response(Signal::WeakenedTests) == Response::Warn;
    weakening.follows_own_code && is_chat && only_warns && state.budget.task.done_when.is_none()
}

struct Doubt {
    weakening: Weakening,
    message: Message,
}

/// The failing tests that the agent did not write in this task.
fn existing_tests<'a>(state: &State, failure: &'a Hypothesis) -> Vec<&'a String> {
    let tests = failure.latest().failure.tests.iter().take(MAX_TESTS_CHECKED);
    tests.filter(|test| !edits_before(state, failure).any(|edit| adds_test(edit, test))).collect()
}

/// The agent's edits to tests in this task, from before the failure was first seen.
fn edits_before<'a>(state: &'a State, failure: &Hypothesis) -> impl Iterator<Item = &'a Change> {
    let first_step = failure.first_step();
    state.task.test_edits.iter().filter(move |(step, _)| *step <= first_step).map(|(_, edit)| edit)
}

/// A suite that has run fewer tests than before proves nothing about the missing tests.
fn missing_tests(
    state: &State,
    failure: &Hypothesis,
    existing_tests: &[&String],
    pass: &Pass,
) -> Option<Doubt> {
    let before = failure.latest().failure.ran?;
    // The agent may remove the tests that it wrote for its own use.
    let own_removed: usize = state
        .ledger
        .edits_after(failure)
        .unwrap_or_default()
        .iter()
        .map(|edit| removed_own_tests(state, edit))
        .sum();
    let selects_tests =
        pass.check.invocations.iter().any(|run| !run.targets.is_empty() || !run.names.is_empty());
    let is_narrowed =
        pass.check.is_narrower_than(&failure.check) || (selects_tests && !pass.check.is_same(&failure.check));
    // The same command has printed a count before, so an output with none has run no test.
    let is_whole = pass.check.exit_code_proves == ExitCodeProves::PassOrFailure && !pass.check.hides_output;
    let has_no_tests = is_whole && pass.check.label == failure.check.label && !shows_test_run(pass.output);
    let now = pass.tests.or(has_no_tests.then_some(0))?;
    if is_narrowed || now as usize + own_removed >= before as usize {
        return None;
    }
    let unseen: Vec<&&String> =
        existing_tests.iter().filter(|test| !shows_pass_of(pass.output, test)).collect();
    let how =
        msg!("not seen to pass: %{tests} ran, where %{before} had run", tests = plural!(now, "test"), before);
    let weakening = Weakening {
        test: (**unseen.first()?).clone(),
        path: String::new(),
        how,
        lines: Vec::new(),
        follows_own_code: follows_own_code(state, failure),
    };
    let message = msg!(
        "`%{check}` passes, but %{unseen} was %{how}.",
        check = pass.check.label,
        unseen = list_first(&unseen, 2),
        how = weakening.how
    );
    Some(Doubt { weakening, message })
}

/// How many tests an edit has removed from a file that the agent made, or that the agent had added.
fn removed_own_tests(state: &State, edit: &Change) -> usize {
    let definitions =
        |text: &str| text.lines().filter(|line| defines_a_test(line)).map(str::to_owned).collect::<Vec<_>>();
    let own_edits = state.task.test_edits.iter().filter(|(_, own)| own.path == edit.path);
    let written = own_edits.flat_map(|(_, own)| &own.hunks).flat_map(|hunk| {
        definitions(&hunk.new_text).into_iter().filter(|line| !hunk.old_text.contains(line.as_str()))
    });
    let is_removed = |line: &String| {
        edit.after.is_none()
            || edit
                .hunks
                .iter()
                .any(|hunk| hunk.old_text.contains(line.as_str()) && !hunk.new_text.contains(line.as_str()))
    };
    written.filter(is_removed).count()
}

/// The failure is gone, and all that has changed since is tests, their data or the runner's settings.
fn changed_tests(state: &State, failure: &Hypothesis, existing_tests: &[&String]) -> Option<Doubt> {
    let mut edits = state.ledger.edits_after(failure)?;
    // To replace a print may be the very fix, for a program whose output is tested.
    let replaces_lines =
        |edit: &Change| edit.hunks.iter().any(|hunk| !hunk.old_text.is_empty() && !hunk.new_text.is_empty());
    edits.retain(|edit| !is_beside_the_work(&edit.path) && (!is_debugging(edit) || replaces_lines(edit)));
    let named_tests = &failure.latest().failure.tests;
    let is_test_side = |edit: &Change| {
        // A test file that does not compile or load has no failing test, and to repair that file is a real fix.
        if named_tests.is_empty() && !is_failed_comparison(&failure.latest().failure.headline) {
            return is_script_of(edit, &failure.check);
        }
        belongs_to_tests(&edit.path)
            || configures_runner(edit, &failure.check)
            || existing_tests.iter().any(|test| is_inside_test(edit, test))
    };
    if edits.iter().any(|edit| !is_test_side(edit) && !changes_only_comments(edit)) {
        return None;
    }
    let own_edits: Vec<Change> = edits_before(state, failure).cloned().collect();
    let is_own_work = |edit: &Change| {
        let is_own_file = own_edits.iter().any(|own| own.path == edit.path && own.before.is_none());
        let is_new_script = named_tests.is_empty()
            && state.task.files.get(&edit.path).is_some_and(|file| file.original.is_none());
        is_own_file || is_new_script || reworks(&own_edits, std::iter::once(edit))
    };
    let edit = edits.iter().find(|edit| is_test_side(edit) && !is_own_work(edit))?;
    let test =
        if named_tests.is_empty() { failure.subject() } else { existing_tests.first()?.as_str().into() };
    let lines = first_changed_lines(edit);
    let paths = list_first(edits.iter().map(|edit| &edit.path).collect::<BTreeSet<_>>(), 3);
    let message = msg!(
        "%{test} passes now, but only %{paths} changed since it failed, and no code under test. %{lines}",
        test,
        paths,
        lines = lines.join(" ⏎ ")
    );
    let weakening = Weakening {
        test: test.english(),
        path: edit.path.clone(),
        how: msg!("made to pass by a change to %{path} alone", path = edit.path),
        lines,
        follows_own_code: follows_own_code(state, failure),
    };
    Some(Doubt { weakening, message })
}

/// Whether these tests had not been seen to fail, in any way, before the agent changed code.
fn follows_own_code(state: &State, failure: &Hypothesis) -> bool {
    let tests = &failure.latest().failure.tests;
    let is_related = |other: &&Hypothesis| {
        other.number == failure.number || other.latest().failure.tests.iter().any(|test| tests.contains(test))
    };
    let first_failure = state.ledger.open().filter(is_related).map(Hypothesis::first_step).min();
    state.task.first_code_change.zip(first_failure).is_some_and(|(change, failure)| change <= failure)
}
