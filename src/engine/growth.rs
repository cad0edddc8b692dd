//! Lets the default's limits on the size of a task grow while the work goes well. A limit that a person set is exact.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::limits::Next;
use crate::facts::{Cause, Counter, Reason, Record};
use crate::state::State;
use crate::text::Separator;

const SIZE_COUNTERS: [Counter; 5] =
    [Counter::Steps, Counter::Files, Counter::TestRounds, Counter::ToolCalls, Counter::Requests];
/// A failure that has come back this often shows that the work is not going well.
const RETRIES_OF_STUCK_WORK: u64 = 2;
/// Changes stay together if this share of the files is in this many top-level folders, such as source, tests and docs.
const SHARE_TOGETHER_PERCENT: usize = 80;
const FOLDERS_TOGETHER: usize = 4;
/// Work on existing code has at least one file in this many that was there before.
const FILES_PER_EXISTING_FILE: u64 = 5;

/// The limits that make room for the `crossed` ones, if the work has earned that.
pub fn grown_limits(state: &State, crossed: &[Reason], next: Next) -> Option<Record> {
    let is_recent =
        |step: u64| state.total(Counter::Steps).saturating_sub(step) <= state.budget.progress.within_steps;
    let is_improving = state.task.improved_at.is_some_and(is_recent);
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
        // Most large features are written before any check passes. So their files get one growth in advance.
        let is_advance = counter == Counter::Files
            && reason.needed <= original + original / 2
            && edits_existing_code(state);
        if reason.needed <= bound && (is_improving || is_advance) {
            let grown = (present + original / 2).clamp(reason.needed, bound);
            limits.set(counter, Some(grown));
            changes.push(msg!(
                "%{counter} %{present} → %{grown} (at most %{bound})",
                counter = counter.label(),
                present,
                grown,
                bound
            ));
        }
    }
    if changes.is_empty() || is_stuck(state) || !are_changes_together(state, next) {
        return None;
    }
    let why = if is_improving { msg!("Checks are improving") } else { msg!("The changes stay together") };
    let message = msg!(
        "%{why}, so the default limit grows: %{changes}.",
        why,
        changes = Separator::Comma.join(changes)
    );
    Some(Record::LimitsGrown { limits, message })
}

fn is_stuck(state: &State) -> bool {
    let mut of_this_task =
        state.ledger.open().filter(|failure| failure.latest().step >= state.task.first_step);
    !state.task.weakened.iter().all(|found| found.follows_own_code)
        || of_this_task.any(|failure| failure.retries >= RETRIES_OF_STUCK_WORK)
}

fn edits_existing_code(state: &State) -> bool {
    let existing =
        state.since_prompt.spent.files.iter().filter(|(_, file)| file.original.is_some()).count() as u64;
    existing > 0 && existing * FILES_PER_EXISTING_FILE >= state.used(Counter::Files)
}

fn are_changes_together(state: &State, next: Next) -> bool {
    let changed = &state.since_prompt.spent.files;
    let coming = if let Next::Call(call) = next { &call.writes[..] } else { &[] };
    let new = coming.iter().filter(|path| changed.get(path).is_none());
    let mut files_by_folder: BTreeMap<&str, usize> = BTreeMap::new();
    for path in changed.iter().map(|(path, _)| path).chain(new) {
        *files_by_folder.entry(path.split_once('/').map_or("", |(top, _)| top)).or_default() += 1;
    }
    let together: usize = files_by_folder.values().sorted().rev().take(FOLDERS_TOGETHER).sum();
    let all: usize = files_by_folder.values().sum();
    state.task.out_of_scope.is_empty() && together * 100 >= all * SHARE_TOGETHER_PERCENT
}
