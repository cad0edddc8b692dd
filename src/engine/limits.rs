//! Which lines of the budget are crossed, or would be by a call, and how far continuing moves them.

use std::collections::BTreeSet;

use super::words::{capitalized, count_of, excerpt, some_of};
use super::{Engine, State};
use crate::config::{Counter, Response, Signal};
use crate::journal::{Author, Call, Cause, Reason};

/// The two sets of limits: the task's, and the whole run's.
#[derive(Clone, Copy)]
enum Level {
    Limit,
    Ceiling,
}

impl Level {
    const BOTH: [Self; 2] = [Self::Limit, Self::Ceiling];

    fn cause(self, counter: Counter) -> Cause {
        match self {
            Self::Limit => Cause::Limit(counter),
            Self::Ceiling => Cause::Ceiling(counter),
        }
    }

    /// What is used, and what is allowed, if the counter is limited here.
    fn standing(self, state: &State, counter: Counter) -> Option<(u64, u64)> {
        match self {
            Self::Limit => Some((state.used(counter), state.limits.get(counter)?)),
            Self::Ceiling => Some((state.total(counter), state.ceiling.get(counter)?)),
        }
    }

    /// "Steps 8/8", to lead a reason with.
    fn heading(self, counter: Counter, used: u64, allowed: u64) -> String {
        let name = match self {
            Self::Limit => capitalized(counter.label()),
            Self::Ceiling => format!("Ceiling on {}", counter.label()),
        };
        format!("{name} {}/{}", counter.format(used), counter.format(allowed))
    }
}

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
                    known.message = format!("{} Also {}.", known.message, some_of(&new, 3));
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
    let steps = some_of(hypothesis.counted_steps(), 8);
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
            count_of(hypothesis.retries + 1, "time"),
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
        (some_of(call.losses.iter().map(|loss| &loss.path), 3), &call.losses.first()?.reason);
    let message = format!("Confirm: this would destroy {paths} for good. We cannot keep a copy: {reason}.");
    Some(Reason::new(Cause::Confirm, message))
}

fn unconfirmed_paths(state: &State, paths: &[&String], verb: &str) -> Option<Reason> {
    let paths = unaccepted(state, paths, |path| state.needs_confirming(path))?;
    let message = format!("Confirm: {verb} {}, under scope.confirm.", some_of(&paths, 3));
    Some(Reason { paths, ..Reason::new(Cause::Confirm, message) })
}

fn drift(state: &State, paths: &[&String], verb: &str) -> Option<Reason> {
    let paths = unaccepted(state, paths, |path| state.is_out_of_scope(path))?;
    let place = if paths.iter().all(|path| state.is_follow_up(path)) {
        "which was left for a follow-up"
    } else {
        "outside scope.allow"
    };
    let message = format!("Drift: {verb} {}, {place}.", some_of(&paths, 3));
    Some(Reason { paths, ..Reason::new(Cause::Signal(Signal::Drift), message) })
}

fn unaccepted(state: &State, paths: &[&String], is_guarded: impl Fn(&str) -> bool) -> Option<Vec<String>> {
    let guarded = paths.iter().filter(|path| is_guarded(path) && !state.task.accepted_paths.contains(**path));
    Some(guarded.map(|path| (*path).clone()).collect()).filter(|paths: &Vec<String>| !paths.is_empty())
}

/// Whether an earlier pause's reason is a limit that would pause the run again.
pub fn is_still_crossed(state: &State, reason: &Reason) -> bool {
    let level = if matches!(reason.cause, Cause::Ceiling(_)) { Level::Ceiling } else { Level::Limit };
    let Some(counter) = reason.cause.counter() else { return false };
    level.standing(state, counter).is_some_and(|(used, allowed)| {
        if counter == Counter::Retries { used >= allowed } else { reason.needed.max(used) > allowed }
    })
}

/// A limit that continuing would move.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Raise {
    pub counter: Counter,
    pub is_ceiling: bool,
    pub from: u64,
    pub to: u64,
    /// The least that does not pause again at once.
    pub least: u64,
}

impl std::fmt::Display for Raise {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { counter, from, to, .. } = *self;
        let ceiling = if self.is_ceiling { "the ceiling on " } else { "" };
        write!(formatter, "{ceiling}{} {} -> {}", counter.label(), counter.format(from), counter.format(to))
    }
}

/// The allowance for going on: half the original limit above what is used, and room for the held call.
pub fn raises(state: &State, reasons: &[Reason]) -> Vec<Raise> {
    let crossed_any = reasons.iter().any(|reason| reason.cause.counter().is_some());
    let raise = |level: Level, counter: Counter| {
        let (used, from) = level.standing(state, counter)?;
        let is_ceiling = matches!(level, Level::Ceiling);
        let crossed = reasons.iter().find(|reason| reason.cause == level.cause(counter));
        // A limit with no room left would pause the very next call, or was passed while the run was held.
        let is_full = match counter {
            Counter::Steps | Counter::ToolCalls => crossed_any && !is_ceiling && used >= from,
            _ => false,
        };
        let least = match crossed {
            Some(reason) if counter == Counter::Retries => used.max(reason.needed),
            Some(reason) => reason.needed.max(used),
            None if is_full => used,
            None if counter != Counter::Retries && !is_ceiling && used > from => used,
            None => return None,
        };
        let original = if is_ceiling { &state.budget.ceiling } else { &state.budget.limits };
        let allowance = (original.get(counter).unwrap_or(from) / 2).max(1);
        let to = used.saturating_add(allowance).max(least);
        // A correction of the ledger may have made room already.
        (to > from).then_some(Raise { counter, is_ceiling, from, to, least })
    };
    Level::BOTH
        .into_iter()
        .flat_map(|level| Counter::ALL.into_iter().filter_map(move |counter| raise(level, counter)))
        .collect()
}
