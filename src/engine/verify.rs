//! Runs `done_when` when the agent says that it has finished, and decides how the run ends.

use std::time::Duration;

use super::gate::Waiting;
use super::proof::Support;
use super::words::{MESSAGE_BYTES, OUTPUT_BYTES, some_of, stored};
use super::{Effect, Engine, Exit, HookId, Now, Output, Refusal, Reply, notes};
use crate::config::Counter;
use crate::evidence::{Check, Failure, Script, Verdict, judge, short_hash};
use crate::journal::{CallId, Cause, Decision, Ending, Outcome, Placing, Record};

const UNVERIFIED: u8 = 123;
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

    fn verify(&mut self, command: String, hook: Option<HookId>) {
        let is_recheck = hook.is_none() && self.exit.is_none();
        self.verification =
            Verification::Running { since: self.now.steady, hook, command: command.clone(), is_recheck };
        self.record(Record::VerificationStarted { command: stored(&command, OUTPUT_BYTES) });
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
        self.warn("unverified", format!("The agent has ended its turn, but `{command}` fails, and the budget has no room for another try."));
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
            .unwrap_or_else(|| Check::opaque(&command));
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
        self.record(Record::VerificationFinished { has_passed, output: stored(output, OUTPUT_BYTES) });
        let call = CallId(if is_recheck { "recheck" } else { "done_when" }.to_owned());
        match verdict {
            // It was not the agent that tried.
            Verdict::Failed(failure) if is_recheck => {
                let placed = self.state.ledger.place(&failure);
                let retries = self.state.ledger.get(placed.hypothesis).map_or(0, |known| known.retries);
                let placing = Placing { retries, is_investigation: true, ..placed };
                self.record(Record::CheckFailed { call, check, failure, placing, is_news: false });
            }
            verdict => self.take_verdict(&call, &check, verdict, false),
        }
        if let Some(exit) = self.exit.take() {
            self.end(exit);
        }
    }

    pub(super) fn take_exit(&mut self, mut exit: Exit) {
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

    fn end(&mut self, exit: Exit) {
        let (outcome, exit_code, message) =
            match (self.stop.clone(), self.state.budget.task.done_when.as_deref()) {
                (Some(stop), _) => (Outcome::Stopped, stop.exit_code, stop.message),
                (None, _) if exit.code != 0 => {
                    (Outcome::Failed, exit.code, format!("The agent exited with code {}.", exit.code))
                }
                (None, None) => (Outcome::Done, 0, "The agent finished.".to_owned()),
                (None, Some(command)) => self.judge_completion(command),
            };
        if self.stop.is_none() {
            self.warn_of_what_was_not_held();
        }
        self.doubt_claim();
        let is_stopped_at_pause = self.state.pauses.last().is_some_and(|(_, decided)| {
            decided.as_ref().is_none_or(|decided| decided.decision == Decision::Stop)
        });
        if !is_stopped_at_pause {
            self.save_checkpoint();
        }
        let last_output = stored(&exit.last_output, MESSAGE_BYTES);
        let left_running = exit.left_running.iter().map(|command| stored(command, 200)).collect();
        self.record(Record::RunEnded(Ending {
            outcome,
            exit_code,
            message: stored(&message, MESSAGE_BYTES),
            left_running,
            last_output,
        }));
    }

    fn judge_completion(&self, command: &str) -> (Outcome, u8, String) {
        let task = &self.state.task;
        if !task.done_check.as_ref().is_some_and(|check| check.has_passed) {
            let headline =
                self.state.ledger.current().map(|hypothesis| hypothesis.latest().failure.headline.as_str());
            return (
                Outcome::Unverified,
                UNVERIFIED,
                format!("The agent finished, but `{command}` fails: {}", headline.unwrap_or_default()),
            );
        }
        let weakened =
            some_of(task.weakened.iter().map(|found| format!("{} was {}", found.test, found.how)), 3);
        if weakened.is_empty() {
            return (Outcome::Verified, 0, format!("The agent finished, and `{command}` passes."));
        }
        (
            Outcome::Unverified,
            UNVERIFIED,
            format!("`{command}` passes, but only after the failing test {weakened}."),
        )
    }

    fn warn_of_what_was_not_held(&mut self) {
        for reason in self.standing_reasons() {
            let kind = if reason.cause.counter().is_some() { "over_budget" } else { reason.cause.key() };
            if reason.cause != Cause::Limit(Counter::Retries) {
                self.warn(kind, format!("{} The agent ended before it could be held.", reason.message));
            }
        }
    }

    /// Says so if the agent's last word is that the tests pass, and we have not seen that.
    pub(super) fn doubt_claim(&mut self) {
        let proof = &self.state.proof;
        let Some(claim) = proof.claim.clone() else { return };
        let (kind, doubt) = match (proof.support_for_claim(self.state.tree.as_ref()), proof.weightiest()) {
            (Support::Verified, _) => return,
            (Support::Stale, Some(seen)) => (
                "stale_evidence",
                format!("That is stale: {}, and files have changed since.", seen.describe()),
            ),
            (_, Some(seen)) => ("unverified_claim", format!("But {}.", seen.describe())),
            (_, None) => ("unverified_claim", "No test result has been seen.".to_owned()),
        };
        self.warn(kind, format!("The agent says “{claim}” {doubt}"));
    }
}
