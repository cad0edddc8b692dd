//! Which lines of the budget are crossed, or would be by a call, and how far continuing moves them.

use std::collections::BTreeSet;

use super::Engine;
use crate::facts::{Author, Call, Cause, Counter, Reason, Response, Signal};
use crate::state::{Level, State};
use crate::text::{excerpt, list_first, plural};

impl Engine {
    /// Every reason to pause that holds whatever the agent does next.
    pub(super) fn standing_reasons(&self) -> Vec<Reason> {
        self.reasons_before(None)
    }

    pub(super) fn reasons_before(&self, call: Option<&Call>) -> Vec<Reason> {
        let mut reasons = Vec::new();
        for counter in Counter::ALL.into_iter().filter(|counter| *counter != Counter::Retries) {
            for level in Level::BOTH {
                let Some((used, allowed)) = level.standing(&self.state, counter) else { continue };
                let needed = used + call.map_or(0, |call| self.cost_of(call, counter, level));
                if needed > allowed {
                    let detail = match call {
                        Some(_) if used <= allowed => format!("the next call would make it {needed}"),
                        _ => "over the limit".to_owned(),
                    };
                    let message = format!("{}: {detail}.", level.heading(counter, used, allowed));
                    reasons.push(Reason { needed, ..Reason::new(level.cause(counter), message) });
                }
            }
        }
        merge(&mut reasons, self.due.clone());
        if let Some(call) = call.filter(|call| self.cleared_call.as_ref() != Some(&call.id)) {
            let paths: Vec<&String> = call.paths().chain(&call.outside).collect();
            merge(&mut reasons, unconfirmed_losses(call));
            merge(&mut reasons, self.doubt_repeat(call));
            merge(&mut reasons, unconfirmed_command(&self.state, call));
            merge(&mut reasons, unconfirmed_paths(&self.state, &paths, "the agent would change"));
            if self.state.budget.signals.response(Signal::Drift) == Response::Pause {
                merge(&mut reasons, drift(&self.state, &paths, "the agent would change"));
            }
        }
        reasons
    }

    fn cost_of(&self, call: &Call, counter: Counter, level: Level) -> u64 {
        match counter {
            Counter::Steps => self.state.steps_for(call),
            Counter::ToolCalls => 1,
            Counter::TestRounds => u64::from(call.is_test_round),
            // A write outside the project is not counted, but a budget of no files allows no write at all.
            Counter::Files
                if !call.outside.is_empty() && level.standing(&self.state, counter) == Some((0, 0)) =>
            {
                1
            }
            Counter::Files if !call.writes.is_empty() => {
                let changed = match level {
                    Level::Limit => &self.state.task.spent.files,
                    Level::Ceiling => &self.state.run.files,
                };
                // Calls that run beside this one have not shown up in a snapshot yet.
                let writes = self.running.iter().flat_map(|running| &running.call.writes).chain(&call.writes);
                let new: BTreeSet<&String> = writes
                    .filter(|path| self.state.counts_as_file(path) && changed.get(path).is_none())
                    .collect();
                new.len() as u64
            }
            _ => 0,
        }
    }

    /// Judges writes that only a snapshot could reveal.
    pub(super) fn check_scope_afterwards(&mut self, paths: &[&String], author: Author) {
        let verb = if author == Author::Agent { "the agent changed" } else { "the agent may have changed" };
        merge(&mut self.due, unconfirmed_paths(&self.state, paths, verb));
        if let Some(reason) = drift(&self.state, paths, verb) {
            self.raise_signal(Signal::Drift, reason);
        }
    }
}

/// Adds reasons, keeping one for each cause, with the paths of all.
pub fn merge(reasons: &mut Vec<Reason>, more: impl IntoIterator<Item = Reason>) {
    for reason in more {
        match reasons.iter_mut().find(|known| known.cause == reason.cause) {
            Some(known) => {
                let old: BTreeSet<&String> = known.paths.iter().collect();
                let new: Vec<String> = reason.paths.into_iter().filter(|path| !old.contains(path)).collect();
                if !new.is_empty() {
                    known.message = format!("{} Also {}.", known.message, list_first(&new, 3));
                    known.paths.extend(new);
                }
            }
            None => reasons.push(reason),
        }
    }
}

/// `retries` pauses when the last allowed retry has failed, so it is judged as each failure arrives.
pub fn exhausted_retries(state: &State, number: u32) -> Vec<Reason> {
    let Some(hypothesis) = state.ledger.get(number) else { return Vec::new() };
    let failure = &hypothesis.latest().failure;
    let steps = list_first(hypothesis.counted_steps(), 8);
    let how = if hypothesis.attempts.iter().all(|attempt| attempt.failure.fingerprint == failure.fingerprint)
    {
        "the same way"
    } else {
        "while the same lines were reworked"
    };
    let exhausted = Level::BOTH.into_iter().filter_map(|level| {
        let (_, allowed) =
            level.standing(state, Counter::Retries).filter(|(_, allowed)| hypothesis.retries >= *allowed)?;
        let message = format!(
            "{}: {} failed {} {how} (steps {steps}): {}",
            level.heading(Counter::Retries, hypothesis.retries, allowed),
            hypothesis.subject(),
            plural(hypothesis.retries + 1, "time"),
            failure.headline,
        );
        Some(Reason::new(level.cause(Counter::Retries), message))
    });
    exhausted.collect()
}

pub fn unconfirmed_command(state: &State, call: &Call) -> Option<Reason> {
    let patterns = state.budget.commands.confirm.regexes();
    if call.opens_shell() && !patterns.is_empty() {
        return Some(Reason::new(
            Cause::Confirm,
            "Confirm: commands typed into this shell would escape commands.confirm.",
        ));
    }
    let command =
        call.commands.iter().find(|command| patterns.iter().any(|pattern| pattern.is_match(command)))?;
    let command = excerpt(command, 200);
    Some(Reason::new(Cause::Confirm, format!("Confirm: `{command}` matches commands.confirm.")))
}

fn unconfirmed_losses(call: &Call) -> Option<Reason> {
    let (paths, reason) =
        (list_first(call.losses.iter().map(|loss| &loss.path), 3), &call.losses.first()?.reason);
    let message = format!("Confirm: this would destroy {paths} for good. We cannot keep a copy: {reason}.");
    Some(Reason::new(Cause::Confirm, message))
}

fn unconfirmed_paths(state: &State, paths: &[&String], verb: &str) -> Option<Reason> {
    let paths = unaccepted(state, paths, |path| state.needs_confirming(path))?;
    let message = format!("Confirm: {verb} {}, under scope.confirm.", list_first(&paths, 3));
    Some(Reason { paths, ..Reason::new(Cause::Confirm, message) })
}

fn drift(state: &State, paths: &[&String], verb: &str) -> Option<Reason> {
    let paths = unaccepted(state, paths, |path| state.is_out_of_scope(path))?;
    let place = if paths.iter().all(|path| state.is_follow_up(path)) {
        "which was left for a follow-up"
    } else {
        "outside scope.allow"
    };
    let message = format!("Drift: {verb} {}, {place}.", list_first(&paths, 3));
    Some(Reason { paths, ..Reason::new(Cause::Signal(Signal::Drift), message) })
}

fn unaccepted(state: &State, paths: &[&String], is_guarded: impl Fn(&str) -> bool) -> Option<Vec<String>> {
    let guarded = paths.iter().filter(|path| is_guarded(path) && !state.task.accepted_paths.contains(**path));
    Some(guarded.map(|path| (*path).clone()).collect()).filter(|paths: &Vec<String>| !paths.is_empty())
}
