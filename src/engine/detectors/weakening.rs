//! `weakened_tests`: a failing test is skipped, removed or emptied.

use std::collections::BTreeSet;

use super::Finding;
use crate::evidence::{adds_test, asks_to_change_tests, weakening};
use crate::facts::{Change, Record, Signal};
use crate::state::State;
use crate::text::list_first;

const MAX_TESTS_CHECKED: usize = 100;

/// Call this after the changes are journaled.
pub fn weakened_tests(state: &State, changes: &[Change]) -> Vec<Finding> {
    let failing: BTreeSet<&String> =
        state.ledger.open().flat_map(|hypothesis| &hypothesis.latest().failure.tests).collect();
    // The agent may remove a temporary test that it wrote itself.
    let is_temporary = |path: &String| {
        changes.iter().any(|change| change.path == *path && change.after.is_none())
            && state.task.files.get(path).is_none()
    };
    let is_known = |test: &String| state.task.weakened.iter().any(|known| known.test == *test);
    let is_own = |test: &str| state.task.test_edits.iter().any(|(_, edit)| adds_test(edit, test));
    let found = failing.into_iter().take(MAX_TESTS_CHECKED).filter_map(|test| weakening(test, changes));
    // A request to repair a test may well cover removing it, but skipping it must be asked for by name.
    let goal = &state.asked();
    let is_asked_for = |how: &str| {
        let names_skipping = goal.to_lowercase().contains("skip") || goal.contains("跳过");
        (how == "removed" || names_skipping) && asks_to_change_tests(goal)
    };
    let found = found.filter(|found| !is_own(&found.test) && !is_asked_for(&found.how.english()));
    let found: Vec<_> = found.filter(|found| !is_temporary(&found.path) && !is_known(&found.test)).collect();
    let Some(first) = found.first() else { return Vec::new() };
    let tests = list_first(found.iter().map(|found| &found.test), 2);
    let lines = first.lines.join(" ⏎ ");
    let message = msg!(
        "Weakened tests: a failing test was %{how} in %{path}: %{tests}. %{lines}",
        how = first.how,
        path = first.path,
        tests,
        lines
    );
    let signal = Finding::signal(Signal::WeakenedTests, message);
    [signal].into_iter().chain(found.into_iter().map(|found| Record::TestWeakened(found).into())).collect()
}
