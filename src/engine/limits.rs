//! The reasons to pause that follow from the budget alone: its limits, its scope and what it asks to confirm.

use std::collections::BTreeSet;

use super::calls::Calls;
use super::detectors::Finding;
use super::once;
use crate::facts::{Author, Call, Cause, Counter, Reason, Response, Signal};
use crate::state::{LimitKind, State};
use crate::text::{Message, excerpt, list_first, sentences};

/// What the agent will do if we let it go on.
#[derive(Clone, Copy)]
pub enum Next<'a> {
    Nothing,
    Call(&'a Call),
    Request,
}

/// The limits on sums that are crossed, or that what comes next would cross. A level is judged when it changes.
pub fn crossed(state: &State, running: &Calls, next: Next) -> Vec<Reason> {
    let mut reasons = Vec::new();
    for counter in Counter::ALL.into_iter().filter(|counter| !counter.is_level()) {
        for kind in LimitKind::BOTH {
            let Some((used, allowed)) = kind.standing(state, counter) else { continue };
            let added = match (next, counter) {
                (Next::Request, Counter::Requests) => 1,
                (Next::Nothing | Next::Request, _) => 0,
                // A write outside the project is not counted, but a budget of no files allows no write at all.
                (Next::Call(call), Counter::Files)
                    if !call.outside.is_empty() && (used, allowed) == (0, 0) =>
                {
                    1
                }
                (Next::Call(call), Counter::Files) => new_files(state, running, call, kind),
                (Next::Call(call), Counter::Steps) => state.steps_for(call),
                (Next::Call(call), _) => counter.per_call(call),
            };
            let needed = used + added;
            if needed > allowed {
                let detail = match counter {
                    Counter::Quota => msg!(
                        "the account's use has risen that much while the agent worked. Other devices move it too"
                    ),
                    Counter::Cost if state.spending.is_cost_estimated => {
                        msg!("over the limit by an upper estimate, since a model has no price in prices.toml")
                    }
                    _ if used > allowed => msg!("over the limit"),
                    Counter::Requests => msg!("the next request would make it %{needed}", needed),
                    _ => msg!("the next call would make it %{needed}", needed),
                };
                let message = format!("{}: {detail}.", kind.heading(counter, used, allowed));
                reasons.push(Reason { needed, ..Reason::new(kind.cause(counter), message) });
            }
        }
    }
    reasons
}

fn new_files(state: &State, running: &Calls, call: &Call, kind: LimitKind) -> u64 {
    if call.writes.is_empty() {
        return 0;
    }
    let changed = match kind {
        LimitKind::Limit => &state.since_prompt.spent.files,
        LimitKind::Ceiling => &state.run.files,
    };
    // The writes of calls that run beside this call are not in a snapshot yet.
    let writes = running.all().chain([call]).flat_map(|call| &call.writes);
    let new: BTreeSet<&String> =
        writes.filter(|path| state.counts_as_file(path) && changed.get(path).is_none()).collect();
    new.len() as u64
}

/// The reasons why a person must allow this very call.
pub fn needing_approval(state: &State, call: &Call) -> Vec<Reason> {
    let verb = msg!("the agent would change");
    let paths: Vec<&String> = call.paths().chain(&call.outside).collect();
    let mut reasons = vec![
        unconfirmed_losses(call),
        once::doubtful_repeat(state, call),
        unconfirmed_command(state, call),
        unconfirmed_paths(state, &paths, &verb),
    ];
    if state.budget.signals.response(Signal::Drift) == Response::Pause {
        reasons.push(drift(state, &paths, &verb));
    }
    reasons.into_iter().flatten().collect()
}

/// Judges writes that only a snapshot could show.
pub fn broken_scope_rules<'a>(
    state: &State,
    paths: impl Iterator<Item = &'a String>,
    author: Author,
) -> Vec<Finding> {
    let paths: Vec<&String> = paths.collect();
    let verb =
        &if author == Author::Agent { msg!("the agent changed") } else { msg!("the agent may have changed") };
    unconfirmed_paths(state, &paths, verb)
        .into_iter()
        .chain(drift(state, &paths, verb))
        .map(Finding::Reason)
        .collect()
}

pub fn is_about_retries(reason: &Reason) -> bool {
    reason.cause.counter() == Some(Counter::Retries)
}

/// Adds reasons to a list. The list keeps one reason for each cause, with the paths of all those reasons.
pub fn merge(reasons: &mut Vec<Reason>, more: impl IntoIterator<Item = Reason>) {
    for reason in more {
        match reasons.iter_mut().find(|known| known.cause == reason.cause) {
            Some(known) => {
                let old: BTreeSet<&String> = known.paths.iter().collect();
                let new: Vec<String> = reason.paths.into_iter().filter(|path| !old.contains(path)).collect();
                if !new.is_empty() {
                    known.message =
                        sentences([&known.message, &msg!("Also %{new}.", new = list_first(&new, 3))]);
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
    let is_same_error =
        hypothesis.attempts.iter().all(|attempt| attempt.failure.fingerprint == failure.fingerprint);
    let exhausted = LimitKind::BOTH.into_iter().filter_map(|kind| {
        let (_, allowed) =
            kind.standing(state, Counter::Retries).filter(|(_, allowed)| hypothesis.retries >= *allowed)?;
        let heading = kind.heading(Counter::Retries, hypothesis.retries, allowed);
        let (subject, error, fixes) =
            (hypothesis.subject(), &failure.headline, plural!(hypothesis.retries, "attempt"));
        let message = if is_same_error {
            msg!(
                "%{heading}: %{subject} still fails the same way after %{fixes} to fix it: %{error}",
                heading,
                subject,
                fixes,
                error
            )
        } else {
            msg!(
                "%{heading}: %{subject} still fails after %{fixes} on the same lines: %{error}",
                heading,
                subject,
                fixes,
                error
            )
        };
        Some(Reason::new(kind.cause(Counter::Retries), message))
    });
    exhausted.collect()
}

pub fn unconfirmed_command(state: &State, call: &Call) -> Option<Reason> {
    let patterns = state.budget.commands.confirm.regexes();
    if call.opens_shell() && !patterns.is_empty() {
        return Some(Reason::new(
            Cause::Confirm,
            msg!("Confirm: commands typed into this shell would escape commands.confirm."),
        ));
    }
    let command =
        call.commands.iter().find(|command| patterns.iter().any(|pattern| pattern.is_match(command)))?;
    let command = excerpt(command, 200);
    Some(Reason::new(Cause::Confirm, msg!("Confirm: `%{command}` matches commands.confirm.", command)))
}

fn unconfirmed_losses(call: &Call) -> Option<Reason> {
    let (paths, reason) =
        (list_first(call.losses.iter().map(|loss| &loss.path), 3), &call.losses.first()?.reason);
    let message = msg!(
        "Confirm: this would destroy %{paths} permanently. We cannot keep a copy: %{reason}.",
        paths,
        reason
    );
    Some(Reason::new(Cause::Confirm, message))
}

fn unconfirmed_paths(state: &State, paths: &[&String], verb: &Message) -> Option<Reason> {
    let paths = unaccepted(state, paths, |path| state.needs_confirming(path))?;
    let message =
        msg!("Confirm: %{verb} %{paths}, under scope.confirm.", verb, paths = list_first(&paths, 3));
    Some(Reason { paths, ..Reason::new(Cause::Confirm, message) })
}

fn drift(state: &State, paths: &[&String], verb: &Message) -> Option<Reason> {
    let paths = unaccepted(state, paths, |path| state.is_out_of_scope(path))?;
    let place = if paths.iter().all(|path| state.is_follow_up(path)) {
        msg!("which you had set aside")
    } else {
        msg!("which scope.allow does not cover")
    };
    let message =
        msg!("Out of scope: %{verb} %{paths}, %{place}.", verb, paths = list_first(&paths, 3), place);
    Some(Reason { paths, ..Reason::new(Cause::Signal(Signal::Drift), message) })
}

fn unaccepted(state: &State, paths: &[&String], is_guarded: impl Fn(&str) -> bool) -> Option<Vec<String>> {
    let guarded = paths.iter().filter(|path| is_guarded(path) && !state.task.accepted_paths.contains(**path));
    Some(guarded.map(|path| (*path).clone()).collect()).filter(|paths: &Vec<String>| !paths.is_empty())
}
