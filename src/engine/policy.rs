//! What the budget decides without a person: the unattended policy, periodic checkpoints and the retry ladder.

use std::time::Duration;

use super::Start;
use super::recorder::milliseconds;
use crate::facts::{AtUsageLimit, Cause, Conversation, Counter, Decision, Pause, Reason, UnattendedAction};
use crate::state::State;

const LONGEST_BACKOFF: Duration = Duration::from_hours(1);
/// Our clock may be a little ahead of the service's.
const CLOCK_MARGIN: Duration = Duration::from_secs(3);
const WAIT_AFTER_MISSED_RESET: Duration = Duration::from_mins(1);
const WAIT_FOR_UNKNOWN_RESET: Duration = Duration::from_mins(15);

/// The unattended policy's decision and its text. `None` if the policy waits for a person.
pub fn unattended_decision(state: &State, reasons: &[Reason]) -> Option<(Decision, String)> {
    let policy = &state.budget.unattended;
    let task = &state.task;
    let has = |cause| reasons.iter().any(|reason| reason.cause == cause);
    // An interactive agent spends nothing at the usage limit, and its conversation is the person's.
    if has(Cause::Manual) || (has(Cause::UsageLimit) && state.launch.interactive) {
        return None;
    }
    if let Some(evidence) = &task.new_evidence
        && state.since_prompt.extensions < policy.extensions
        && reasons.iter().all(|reason| matches!(reason.cause, Cause::Limit(_) | Cause::Checkpoint))
    {
        return Some((Decision::Continue, msg!("New evidence: %{evidence}.", evidence).english()));
    }
    let may_replan = !state.since_prompt.was_replanned_automatically
        && !reasons.iter().any(|reason| reason.cause.needs_a_person());
    let by_default = if state.launch.interactive { UnattendedAction::Wait } else { UnattendedAction::Stop };
    match policy.action.unwrap_or(by_default) {
        UnattendedAction::Wait => None,
        UnattendedAction::Replan if may_replan => Some((Decision::Replan, String::new())),
        UnattendedAction::Replan | UnattendedAction::Stop => Some((Decision::Stop, String::new())),
    }
}

/// Whether the run waits for the reset by itself. It does not ask first, since a person can still end the wait.
pub fn waits_for_reset(state: &State, pause: &Pause) -> bool {
    let has_ladder = state.budget.recovery.resumes > 0 && state.may_start_agent_again();
    let is_wanted = state.budget.unattended.at_usage_limit == AtUsageLimit::Wait
        || (has_ladder && pause.is_at_usage_limit());
    let is_about_quota = |reason: &Reason| matches!(reason.cause, Cause::Quota(_) | Cause::UsageLimit);
    is_wanted && pause.choices.contains(&Decision::Wait) && pause.reasons.iter().all(is_about_quota)
}

/// When a wait for the reset ends. Both times are in milliseconds since the epoch.
pub fn end_of_wait(pause: &Pause, opened_at: u64) -> u64 {
    match pause.resets_at() {
        Some(reset) if reset > opened_at => reset.saturating_add(milliseconds(CLOCK_MARGIN)),
        // The service refused after its own reset time, so one of the two clocks is wrong.
        Some(_) => opened_at.saturating_add(milliseconds(WAIT_AFTER_MISSED_RESET)),
        None => opened_at.saturating_add(milliseconds(WAIT_FOR_UNKNOWN_RESET)),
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
    let steps = state.used(Counter::Steps) - state.since_prompt.steps_at_checkpoint;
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
