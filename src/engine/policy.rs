//! What the budget decides without a person: the unattended policy, periodic checkpoints and the retry ladder.

use std::time::Duration;

use super::Start;
use crate::facts::{Cause, Conversation, Counter, Decision, Reason, UnattendedAction};
use crate::state::State;

const LONGEST_BACKOFF: Duration = Duration::from_hours(1);

/// The unattended policy's decision and its text. `None` if the policy waits for a person.
pub fn unattended_decision(state: &State, reasons: &[Reason]) -> Option<(Decision, String)> {
    let policy = &state.budget.unattended;
    let task = &state.task;
    if reasons.iter().any(|reason| reason.cause == Cause::Manual) {
        return None;
    }
    if let Some(evidence) = &task.new_evidence
        && task.extensions < policy.extensions
        && reasons.iter().all(|reason| matches!(reason.cause, Cause::Limit(_) | Cause::Checkpoint))
    {
        return Some((Decision::Continue, format!("New evidence: {evidence}.")));
    }
    let may_replan =
        !task.was_replanned_automatically && !reasons.iter().any(|reason| reason.cause.needs_a_person());
    let by_default = if state.launch.interactive { UnattendedAction::Wait } else { UnattendedAction::Stop };
    match policy.action.unwrap_or(by_default) {
        UnattendedAction::Wait => None,
        UnattendedAction::Replan if may_replan => Some((Decision::Replan, String::new())),
        UnattendedAction::Replan | UnattendedAction::Stop => Some((Decision::Stop, String::new())),
    }
}

/// How long a pause waits for a person before the policy decides. `None` is for ever.
pub fn wait_for_person(state: &State) -> Option<Duration> {
    if state.launch.foreground { Some(Duration::ZERO) } else { state.budget.unattended.after }
}

/// Whether a person will be able to answer a pause for these reasons.
pub fn form_will_open(state: &State, reasons: &[Reason]) -> bool {
    !state.launch.foreground || unattended_decision(state, reasons).is_none()
}

/// The budget's interval in steps, if a periodic checkpoint is due.
pub fn due_checkpoint(state: &State) -> Option<u64> {
    let steps = state.used(Counter::Steps) - state.task.steps_at_checkpoint;
    state.budget.checkpoint.every.filter(|every| steps >= *every)
}

/// If the agent crashed or hung now: how long to wait, and how to start it again.
pub fn next_restart(state: &State) -> Option<(Duration, Start)> {
    let policy = &state.budget.recovery;
    let attempts = state.history.restart_attempts;
    if policy.resumes == 0 || !state.may_start_agent_again() {
        return None;
    }
    let start = |conversation| Start::new(conversation, Some(String::new()));
    let start = match attempts.checked_sub(policy.resumes) {
        None => start(Conversation::Existing),
        Some(0) => start(Conversation::New),
        Some(1) if !policy.fallback.is_empty() => Start { is_fallback: true, ..start(Conversation::New) },
        Some(_) => return None,
    };
    Some((policy.backoff.saturating_mul(2_u32.saturating_pow(attempts)).min(LONGEST_BACKOFF), start))
}
