//! Runs `done_when` when the agent says that it has finished, and a stale test when a person asks.

use std::time::Duration;

use super::gate::Waiting;
use super::{Effect, Engine, HookId, Now, Output, Refusal, notes};
use crate::evidence::{Script, Verdict, judge};
use crate::facts::{Call, CallId, Counter, Failure, LedgerPosition, Record, Reply, ThreadId, WarningKind};
use crate::text::{OUTPUT_BYTES, redact_and_clip, short_hash};

/// For an agent whose every failure is a new one, under a budget with no other end.
const MAX_HAND_BACKS: u32 = 20;
/// The least that the command gets, however little time is left.
const MIN_RUN_TIME: Duration = Duration::from_secs(60);

#[derive(Default)]
pub enum Verification {
    #[default]
    Idle,
    Running {
        since: Duration,
        hook: Option<HookId>,
        command: String,
        is_recheck: bool,
    },
    /// The turn's end that asked for it has yet to be answered.
    Finished(HookId),
}

impl Engine {
    pub(super) fn is_verifying(&self) -> bool {
        matches!(self.verification, Verification::Running { .. })
    }

    /// The command that we are running ourselves, as though the agent had called it.
    pub(super) fn verifying_call(&self) -> Option<Call> {
        let Verification::Running { command, .. } = &self.verification else { return None };
        let mut call =
            Call::shell(CallId::done_when(), ThreadId::MAIN, command, self.state.checking_folder(), &[]);
        call.writes.clear();
        Some(call)
    }

    /// The reply to the end of the main thread's turn, once `done_when` has had its say.
    pub(super) fn reply_to_finish(&mut self, waiting: &Waiting) -> Option<Reply> {
        // In a conversation, a turn that changed nothing is an answer, not a claim to be done.
        let is_only_talk = self.state.launch.interactive
            && self.state.used(Counter::Files) == 0
            && self.state.task.hand_backs == 0;
        match (&self.verification, self.state.budget.task.done_when.clone().filter(|_| !is_only_talk)) {
            (_, None) => Some(Reply::Pass),
            (Verification::Running { .. }, _) => None,
            (Verification::Finished(hook), Some(command)) if *hook == waiting.id => {
                Some(self.hand_back(&command))
            }
            (_, Some(command)) => {
                self.verify(command, Some(waiting.id));
                None
            }
        }
    }

    pub(super) fn verify(&mut self, command: String, hook: Option<HookId>) {
        let is_recheck = hook.is_none() && self.exit.is_none();
        self.verification =
            Verification::Running { since: self.now.steady, hook, command: command.clone(), is_recheck };
        self.record(Record::VerificationStarted {
            command: redact_and_clip(&command, OUTPUT_BYTES),
            is_recheck,
        });
        self.act(Effect::Verify(command));
    }

    pub fn recheck(&mut self, now: Now) -> Result<Output, Refusal> {
        self.advance(now);
        if self.held.is_some() && self.start_recheck() {
            Ok(self.settle())
        } else {
            Err(Refusal::NothingToRecheck)
        }
    }

    /// Runs the latest test again if its result no longer holds, and returns whether it did.
    pub(super) fn start_recheck(&mut self) -> bool {
        let command = self.state.stale_test().filter(|_| !self.is_verifying()).map(str::to_owned);
        command.map(|command| self.verify(command, None)).is_some()
    }

    fn hand_back(&mut self, command: &str) -> Reply {
        let Some(output) = self
            .state
            .task
            .done_check
            .as_ref()
            .filter(|check| !check.has_passed)
            .map(|check| check.output.clone())
        else {
            return Reply::Pass;
        };
        let has_room = |counter| {
            self.state.limits.get(counter).is_none_or(|limit| self.state.used(counter) < limit)
                && self.state.ceiling.get(counter).is_none_or(|ceiling| self.state.total(counter) < ceiling)
        };
        let has_budget =
            self.standing_reasons().is_empty() && has_room(Counter::Steps) && has_room(Counter::ToolCalls);
        if has_budget && self.state.task.hand_backs < MAX_HAND_BACKS {
            self.record(Record::HandedBack);
            return Reply::GoOn(notes::not_done(command, &output));
        }
        self.warn(WarningKind::Unverified, format!("The agent has ended its turn, but `{command}` fails, and the budget has no room for another try."));
        Reply::Pass
    }

    pub(super) fn cut_verification_short(&mut self) {
        let Verification::Running { since, .. } = self.verification else { return };
        let is_out_of_time =
            || self.standing_reasons().iter().any(|reason| reason.cause.counter() == Some(Counter::Time));
        if self.since(since) >= MIN_RUN_TIME && is_out_of_time() {
            self.act(Effect::CancelVerification);
        }
    }

    /// Without an exit code, the command was killed.
    pub(super) fn take_verification(&mut self, output: &str, exit_code: Option<i32>) {
        let Verification::Running { hook, command, is_recheck, .. } = std::mem::take(&mut self.verification)
        else {
            return;
        };
        self.verification = hook.map_or(Verification::Idle, Verification::Finished);
        let check = Script::parse(&command, self.state.budget.commands.test.regexes())
            .check
            .unwrap_or_else(|| crate::evidence::opaque_check(&command));
        let verdict = match (judge(&check, output, exit_code), exit_code) {
            (Some(read @ Verdict::Failed(_)), _) | (Some(read), Some(0)) => read,
            (None, Some(0)) => Verdict::Passed { tests: None },
            _ => {
                let headline = exit_code.map_or("it was killed, or ran out of time".to_owned(), |code| {
                    format!("exit code {code}")
                });
                Verdict::Failed(Failure {
                    fingerprint: short_hash([&*command, &headline]),
                    tests: Vec::new(),
                    headline,
                })
            }
        };
        let has_passed = matches!(verdict, Verdict::Passed { .. });
        self.record(Record::VerificationFinished {
            has_passed,
            output: redact_and_clip(output, OUTPUT_BYTES),
        });
        let call_id = if is_recheck { CallId::recheck() } else { CallId::done_when() };
        match verdict {
            // It was not the agent that tried.
            Verdict::Failed(failure) if is_recheck => {
                let placed = self.state.ledger.place(&failure);
                let retries = self.state.ledger.get(placed.hypothesis).map_or(0, |known| known.retries);
                let position = LedgerPosition { retries, is_investigation: true, ..placed };
                self.record(Record::CheckFailed { call_id, check, failure, position, is_news: false });
            }
            verdict => self.take_verdict(&call_id, &check, verdict, false),
        }
        if let Some(exit) = self.exit.take() {
            self.end(exit);
        }
    }
}
