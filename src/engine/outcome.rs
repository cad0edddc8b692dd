//! Judges how a run has ended, and whether the agent's last claim is supported.

use super::detectors::Finding;
use super::recorder::Recorder;
use super::{Exit, Stop, StopCause, quota};
use crate::facts::{Ending, ExitCode, Outcome, WarningKind};
use crate::state::{State, Support};
use crate::text::{MESSAGE_BYTES, list_first, redact_and_clip};

pub fn ending(run: &Recorder, stop: Option<&Stop>, exit: &Exit) -> Ending {
    let state = run.state();
    let done = |message: &str| (Outcome::Done, ExitCode::SUCCESS, message.to_owned());
    let (outcome, exit_code, message) = match (stop, &state.budget.task.done_when) {
        (Some(stop), _) => {
            let outcome = if stop.cause == StopCause::Release { Outcome::Released } else { Outcome::Stopped };
            let remark = if exit.lives_on { " The agent is still running, with no budget." } else { "" };
            (outcome, stop.exit_code(), format!("{}{remark}", stop.message))
        }
        (None, None) if state.launch.attached.is_some() => {
            done("The agent exited. Only its parent knows with what code.")
        }
        (None, _) if exit.code != 0 => {
            let why = quota::usage_limit_reason(run).map(|limit| limit.message + " ").unwrap_or_default();
            (Outcome::Failed, ExitCode(exit.code), format!("{why}The agent exited with code {}.", exit.code))
        }
        (None, None) => done("The agent finished."),
        (None, Some(command)) => match doubt_about_completion(state, command) {
            Some(doubt) => (Outcome::Unverified, ExitCode::UNVERIFIED, doubt),
            None => {
                (Outcome::Verified, ExitCode::SUCCESS, format!("The agent finished, and `{command}` passes."))
            }
        },
    };
    Ending {
        outcome,
        exit_code,
        message: redact_and_clip(&message, MESSAGE_BYTES),
        left_running: exit.left_running.iter().map(|command| redact_and_clip(command, 200)).collect(),
        last_output: redact_and_clip(&exit.last_output, MESSAGE_BYTES),
    }
}

/// Why `done_when` does not verify the work.
fn doubt_about_completion(state: &State, command: &str) -> Option<String> {
    if !state.task.done_check.as_ref().is_some_and(|check| check.has_passed) {
        let headline = state.ledger.current().map_or("", |hypothesis| &hypothesis.latest().failure.headline);
        return Some(format!("The agent finished, but `{command}` fails: {headline}"));
    }
    let weakened = list_first(state.task.weakenings(), 3);
    (!weakened.is_empty()).then(|| format!("`{command}` passes, but only after the failing test {weakened}."))
}

/// A warning if the agent's last message says that the tests pass, and we have not seen them pass.
pub fn unsupported_claim(state: &State) -> Option<Finding> {
    let proof = &state.proof;
    let claim = proof.claim.as_ref()?;
    let (kind, doubt) = match (proof.support_for_claim(state.tree.as_ref()), proof.latest_test_or_check()) {
        (Support::Verified, _) => return None,
        (Support::Stale, Some(result)) => (
            WarningKind::StaleEvidence,
            format!("That is stale: {}, and files have changed since.", result.describe()),
        ),
        (_, Some(result)) => (WarningKind::UnverifiedClaim, format!("But {}.", result.describe())),
        (_, None) => (WarningKind::UnverifiedClaim, "No test result has been seen.".to_owned()),
    };
    Some(Finding::Warning(kind, format!("The agent says “{claim}” {doubt}")))
}
