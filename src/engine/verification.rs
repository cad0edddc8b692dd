//! A command that we run ourselves: `done_when`, or a test whose result is stale.

use std::time::Duration;

use super::recorder::Recorder;
use super::{Effect, HookId};
use crate::evidence::{Script, Verdict, judge, opaque_check};
use crate::facts::{Call, CallId, Check, Failure, Record, ThreadId};
use crate::text::{OUTPUT_BYTES, redact_and_clip, short_hash};

/// The command may run for this long even when the budget has no time left.
const MIN_RUN_TIME: Duration = Duration::from_secs(60);

pub enum Verification {
    Idle,
    Running(Box<Running>),
    /// The command has finished, and the hook that it ran for has no reply yet.
    Finished(HookId),
}

pub struct Running {
    since: Duration,
    purpose: Purpose,
    /// The command as if the agent had called it, so that its writes are the agent's.
    call: Call,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// `done_when`, while this hook waits at the end of a turn.
    TurnEnd(HookId),
    /// `done_when`, after the agent has exited.
    Exit,
    /// A person has asked to run the latest test again.
    Recheck,
}

impl Verification {
    pub fn is_running(&self) -> bool {
        self.call().is_some()
    }

    pub fn call(&self) -> Option<&Call> {
        match self {
            Self::Running(running) => Some(&running.call),
            _ => None,
        }
    }

    pub fn is_overdue(&self, run: &Recorder) -> bool {
        matches!(self, Self::Running(running) if run.since(running.since) >= MIN_RUN_TIME)
    }

    pub fn start(&mut self, run: &mut Recorder, command: String, purpose: Purpose) {
        let mut call =
            Call::shell(CallId::done_when(), ThreadId::MAIN, &command, run.state().checking_folder(), &[]);
        call.writes.clear();
        *self = Self::Running(Box::new(Running { since: run.now(), purpose, call }));
        let is_recheck = purpose == Purpose::Recheck;
        run.record(Record::VerificationStarted {
            command: redact_and_clip(&command, OUTPUT_BYTES),
            is_recheck,
        });
        run.act(Effect::Verify(command));
    }

    /// Runs the latest test again if its result is stale, and returns whether it did.
    pub fn start_recheck(&mut self, run: &mut Recorder) -> bool {
        match run.state().stale_test() {
            Some(command) if !self.is_running() => self.start(run, command.to_owned(), Purpose::Recheck),
            _ => return false,
        }
        true
    }

    /// Judges the command's result. Without an exit code, the command was killed.
    pub fn finish(
        &mut self,
        run: &mut Recorder,
        output: &str,
        exit_code: Option<i32>,
    ) -> Option<(Purpose, Check, Verdict)> {
        let Self::Running(running) = std::mem::replace(self, Self::Idle) else { return None };
        if let Purpose::TurnEnd(hook) = running.purpose {
            *self = Self::Finished(hook);
        }
        let command = running.call.subject.as_str();
        let check = Script::parse(command, run.state().budget.commands.test.regexes()).check;
        let check = check.unwrap_or_else(|| opaque_check(command));
        // A pass needs exit code 0, whatever the output says.
        let verdict = match (judge(&check, output, exit_code), exit_code) {
            (Some(verdict @ Verdict::Failed(_)), _) | (Some(verdict), Some(0)) => verdict,
            (None, Some(0)) => Verdict::Passed { tests: None },
            _ => {
                // A headline is a line of a tool's output, and so is not translated.
                let headline = exit_code
                    .map_or(msg!("it was killed, or ran out of time"), |code| msg!("exit code %{code}", code))
                    .english();
                Verdict::Failed(Failure {
                    fingerprint: short_hash([command, &headline]),
                    tests: Vec::new(),
                    headline,
                    ran: None,
                })
            }
        };
        let has_passed = matches!(verdict, Verdict::Passed { .. });
        run.record(Record::VerificationFinished {
            has_passed,
            output: redact_and_clip(output, OUTPUT_BYTES),
        });
        Some((running.purpose, check, verdict))
    }
}
