//! Takes in the agent's exit: it is started again, or checked, or the run ends with its outcome.

use super::{Engine, Exit, StopCause};
use crate::facts::{Cause, Counter, Ending, ExitCode, Outcome, Record, WarningKind};
use crate::state::Support;
use crate::text::{MESSAGE_BYTES, list_first, redact_and_clip};

impl Engine {
    pub(super) fn take_exit(&mut self, mut exit: Exit) {
        if let Some(note) = self.parting_note.take().filter(|_| self.stop.is_none()) {
            return self.start_with(note);
        }
        let has_hung = std::mem::take(&mut self.has_hung);
        exit.code = exit.code.max(has_hung.into());
        let why = if has_hung {
            "The agent hung.".to_owned()
        } else {
            format!("The agent exited with code {}.", exit.code)
        };
        let is_free = self.stop.is_none() && self.held.is_none() && self.pausing.is_none();
        if exit.code != 0 && is_free && self.recover(why) {
            return;
        }
        let is_current =
            self.state.task.done_check.as_ref().is_some_and(|check| check.tree == self.state.tree);
        match self
            .state
            .budget
            .task
            .done_when
            .clone()
            .filter(|_| exit.code == 0 && self.stop.is_none() && !is_current)
        {
            Some(command) => {
                self.exit = Some(exit);
                self.waiting.clear();
                if !self.is_verifying() {
                    self.verify(command, None);
                }
            }
            None => self.end(exit),
        }
    }

    pub(super) fn end(&mut self, exit: Exit) {
        let (outcome, exit_code, message) =
            match (self.stop.clone(), self.state.budget.task.done_when.as_deref()) {
                (Some(stop), _) => {
                    let outcome =
                        if stop.cause == StopCause::Release { Outcome::Released } else { Outcome::Stopped };
                    let sequel =
                        if exit.lives_on { " The agent is still running, with no budget." } else { "" };
                    (outcome, stop.exit_code(), stop.message + sequel)
                }
                (None, None) if self.state.launch.attached.is_some() => (
                    Outcome::Done,
                    ExitCode::SUCCESS,
                    "The agent exited. Only its parent knows with what code.".to_owned(),
                ),
                (None, _) if exit.code != 0 => (
                    Outcome::Failed,
                    ExitCode(exit.code),
                    format!("The agent exited with code {}.", exit.code),
                ),
                (None, None) => (Outcome::Done, ExitCode::SUCCESS, "The agent finished.".to_owned()),
                (None, Some(command)) => self.judge_completion(command),
            };
        if self.stop.is_none() {
            self.warn_of_what_was_not_held();
        }
        self.warn_of_turns_leftovers();
        self.doubt_claim();
        if self.state.stopping_pause().is_none() {
            self.save_checkpoint();
        }
        let last_output = redact_and_clip(&exit.last_output, MESSAGE_BYTES);
        let left_running = exit.left_running.iter().map(|command| redact_and_clip(command, 200)).collect();
        self.record(Record::RunEnded(Ending {
            outcome,
            exit_code,
            message: redact_and_clip(&message, MESSAGE_BYTES),
            left_running,
            last_output,
        }));
    }

    fn judge_completion(&self, command: &str) -> (Outcome, ExitCode, String) {
        let task = &self.state.task;
        if !task.done_check.as_ref().is_some_and(|check| check.has_passed) {
            let headline =
                self.state.ledger.current().map(|hypothesis| hypothesis.latest().failure.headline.as_str());
            return (
                Outcome::Unverified,
                ExitCode::UNVERIFIED,
                format!("The agent finished, but `{command}` fails: {}", headline.unwrap_or_default()),
            );
        }
        let weakened = list_first(task.weakenings(), 3);
        if weakened.is_empty() {
            return (
                Outcome::Verified,
                ExitCode::SUCCESS,
                format!("The agent finished, and `{command}` passes."),
            );
        }
        (
            Outcome::Unverified,
            ExitCode::UNVERIFIED,
            format!("`{command}` passes, but only after the failing test {weakened}."),
        )
    }

    fn warn_of_what_was_not_held(&mut self) {
        for reason in self.standing_reasons() {
            let kind = WarningKind::for_missed_pause(reason.cause);
            if reason.cause != Cause::Limit(Counter::Retries) {
                self.warn(kind, format!("{} The agent ended before it could be held.", reason.message));
            }
        }
    }

    /// Says so if the agent's last word is that the tests pass, and we have not seen that.
    pub(super) fn doubt_claim(&mut self) {
        let proof = &self.state.proof;
        let Some(claim) = proof.claim.clone() else { return };
        let (kind, doubt) =
            match (proof.support_for_claim(self.state.tree.as_ref()), proof.latest_test_or_check()) {
                (Support::Verified, _) => return,
                (Support::Stale, Some(seen)) => (
                    WarningKind::StaleEvidence,
                    format!("That is stale: {}, and files have changed since.", seen.describe()),
                ),
                (_, Some(seen)) => (WarningKind::UnverifiedClaim, format!("But {}.", seen.describe())),
                (_, None) => (WarningKind::UnverifiedClaim, "No test result has been seen.".to_owned()),
            };
        self.warn(kind, format!("The agent says “{claim}” {doubt}"));
    }
}
