//! Lets the default's limits on the size of a task grow while the work goes well. A limit that a person set is exact.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::facts::{Cause, Counter, Reason, Record};
use crate::state::State;

const SIZE_COUNTERS: [Counter; 5] =
    [Counter::Steps, Counter::Files, Counter::TestRounds, Counter::ToolCalls, Counter::Requests];
/// A failure that has come back this often shows that the work is not going well.
const RETRIES_OF_STUCK_WORK: u64 = 2;
/// Changes stay together if this share of the files is in this many top-level folders, such as source, tests and docs.
const SHARE_TOGETHER_PERCENT: usize = 80;
const FOLDERS_TOGETHER: usize = 4;

/// Whether [`grown_limits`] can have an answer. This is cheap, since it runs at every input.
pub fn may_grow(state: &State) -> bool {
    let progress = &state.budget.progress;
    let is_recent = |step: u64| state.total(Counter::Steps).saturating_sub(step) <= progress.within_steps;
    progress.grow_up_to > 1 && state.task.improved_at.is_some_and(is_recent)
}

/// The limits that make room for the `crossed` ones, if the work has earned that.
pub fn grown_limits(state: &State, crossed: &[Reason]) -> Option<Record> {
    let mut limits = state.limits.clone();
    let mut changes = Vec::new();
    for reason in crossed {
        let Cause::Limit(counter) = reason.cause else { continue };
        if !SIZE_COUNTERS.contains(&counter) || !state.budget.default_limits.contains(&counter) {
            continue;
        }
        let original = state.budget.limits.get(counter)?;
        let present = state.limits.get(counter)?;
        let bound = original.saturating_mul(state.budget.progress.grow_up_to);
        if reason.needed <= bound {
            let grown = (present + original / 2).clamp(reason.needed, bound);
            limits.set(counter, Some(grown));
            changes.push(format!("{} {present} -> {grown} (at most {bound})", counter.label()));
        }
    }
    if changes.is_empty() || is_stuck(state) || !are_changes_together(state) {
        return None;
    }
    let message = format!("Checks are improving, so the default limit grows: {}.", changes.join(", "));
    Some(Record::LimitsGrown { limits, message })
}

fn is_stuck(state: &State) -> bool {
    let mut of_this_task =
        state.ledger.open().filter(|failure| failure.latest().step >= state.task.first_step);
    !state.task.weakened.iter().all(|found| found.follows_own_code)
        || of_this_task.any(|failure| failure.retries >= RETRIES_OF_STUCK_WORK)
}

fn are_changes_together(state: &State) -> bool {
    let mut files_by_folder: BTreeMap<&str, usize> = BTreeMap::new();
    for (path, _) in state.task.spent.files.iter() {
        *files_by_folder.entry(path.split_once('/').map_or("", |(top, _)| top)).or_default() += 1;
    }
    let together: usize = files_by_folder.values().sorted().rev().take(FOLDERS_TOGETHER).sum();
    let all: usize = files_by_folder.values().sum();
    state.task.out_of_scope.is_empty() && together * 100 >= all * SHARE_TOGETHER_PERCENT
}
