//! Carries out the answer to a pause, from a person or from the unattended policy.

use super::hold::{Held, Hold};
use super::hook_timeout::TimeoutState;
use super::life::{EndReason, Life};
use super::limits::Next;
use super::notes::{self, Note};
use super::{Answer, Effect, Engine, Now, Output, Stop, limits, policy};
use crate::config::Override;
use crate::facts::{
    Allowance, Budget, Cause, Correction, Decided, Decision, HookPoint, Limits, Reason, Record, ThreadId,
    Wait,
};
use crate::state::raises;
use crate::text::{MESSAGE_BYTES, plain_text, redact_and_clip, sentences};

/// Why an answer was not accepted. The run has not changed.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("{}", tr!("pause %{number} has already been answered", number = _0))]
    Stale(u32),
    #[error("{}", tr!("this budget asks for a reason to continue"))]
    NeedsReason,
    #[error("{}", tr!("this agent cannot be %{done}: it has no prompt or hook that we can reach", done = _0.past_tense()))]
    NotOffered(Decision),
    #[error("{}", tr!("nothing that paused this run has a reset to wait for"))]
    NoReset,
    #[error("{}", tr!("the service refuses requests, so the agent could read no note; wait for the reset, continue or stop"))]
    AtUsageLimit,
    #[error("{}", tr!("the plan is at its ceiling; raise that in the plan's file, and resume the plan"))]
    AtPlanCeiling,
    #[error("{}", tr!("the run is not paused with background jobs running"))]
    NothingToFreeze,
    #[error("{}", tr!("%{key} = %{value} would pause again at once; it needs at least %{least}", key, value, least))]
    TooLow { key: String, value: String, least: String },
    #[error("{}", tr!("there is no failure H%{number}", number = _0))]
    NoSuchHypothesis(u32),
    #[error("{}", tr!("the run is at its ceiling on %{counter}; raise that with --set ceiling.%{counter}=VALUE", counter = _0))]
    AtCeiling(&'static str),
    #[error("{}", tr!("there is no test whose result has gone stale, or the run is not paused"))]
    NothingToRecheck,
    #[error("{}", tr!("the run is paused; answer the pause first"))]
    IsPaused,
    #[error("{}", tr!("the goal is empty"))]
    EmptyGoal,
    #[error("{0}")]
    BadOverride(String),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Decider {
    Person,
    UnattendedPolicy,
}

impl Engine {
    pub fn answer(&mut self, now: Now, answer: Answer) -> Result<Output, Refusal> {
        self.run.advance(now);
        self.on_answer(&answer, Decider::Person)?;
        Ok(self.settle())
    }

    pub fn correct(&mut self, now: Now, hypothesis: u32, correction: Correction) -> Result<Output, Refusal> {
        self.run.advance(now);
        self.state().ledger.get(hypothesis).ok_or(Refusal::NoSuchHypothesis(hypothesis))?;
        self.run.record(Record::Corrected { hypothesis, correction });
        // A pending pause for retries may no longer be due.
        if self.pending_pause_reasons.extract_if(.., |reason| limits::is_about_retries(reason)).count() > 0
            && let Some(worst) = self.run.state().ledger.open().max_by_key(|open| open.retries)
        {
            self.pending_pause_reasons.extend(limits::exhausted_retries(self.run.state(), worst.number));
        }
        Ok(self.settle())
    }

    pub fn recheck(&mut self, now: Now) -> Result<Output, Refusal> {
        self.run.advance(now);
        if self.hold.is_held() && self.verification.start_recheck(&mut self.run) {
            Ok(self.settle())
        } else {
            Err(Refusal::NothingToRecheck)
        }
    }

    /// Stops the background jobs of a paused agent, until the decision.
    pub fn freeze_jobs(&mut self, now: Now) -> Result<Output, Refusal> {
        self.run.advance(now);
        let state = self.run.state();
        let has_jobs =
            state.open_pause().is_some_and(|pause| !pause.jobs.is_empty()) && !state.are_jobs_frozen;
        match &mut self.hold {
            Hold::Held(held) if has_jobs => held.has_frozen_jobs = true,
            _ => return Err(Refusal::NothingToFreeze),
        }
        self.run.record(Record::JobsFrozen);
        self.run.act(Effect::Freeze);
        Ok(self.settle())
    }

    /// Ends the run from outside, whether or not it is paused.
    pub(super) fn stop(&mut self, stop: Stop) {
        if matches!(self.life, Life::Ending(EndReason::Stop(_)) | Life::Ended) {
            return;
        }
        if stop.is_decision() && self.state().outlives_stop() {
            return self.stop_turn_by_request();
        }
        if let Some(pause) = self.state().open_pause() {
            let answer = Answer::new(pause.number, Decision::Stop, "");
            self.run.record(decided(&answer, Decider::Person, self.limits_in_force()));
        }
        self.end_agent(EndReason::Stop(stop));
    }

    fn stop_turn_by_request(&mut self) {
        if let Some(number) = self.state().open_pause().map(|pause| pause.number) {
            // Every pause offers Stop.
            let _ = self.on_answer(&Answer::new(number, Decision::Stop, ""), Decider::Person);
        } else if self.agent.is_busy() {
            let holding = match std::mem::take(&mut self.hold) {
                Hold::Pausing(pausing) => pausing.holding,
                Hold::Free | Hold::Held(_) => None,
            };
            self.stop_turn(&Held { is_frozen: holding.is_some_and(|it| it.freezes), ..Held::default() });
        }
    }

    /// A person who interrupts a held turn in the agent's own interface has answered the pause.
    pub(super) fn take_interruption_as_stop(&mut self) {
        let pause = self.state().open_pause();
        if self.state().outlives_stop() && pause.is_some_and(|pause| !pause.is_at_usage_limit()) {
            self.stop_turn_by_request();
        }
    }

    fn stop_turn(&mut self, held: &Held) {
        self.run.record(Record::TurnStopped);
        if self.verification.is_running() {
            self.run.act(Effect::CancelVerification);
        }
        // No hook of ours would stop a nested agent.
        if held.is_frozen || self.agent.has_nested_agents {
            self.run.act(Effect::EndCommands);
        }
        self.take_over(held);
    }

    pub(super) fn apply_unattended_policy(&mut self) {
        let state = self.run.state();
        let (Some(pause), Hold::Held(held)) = (state.open_pause(), &self.hold) else { return };
        if held.is_left_to_person || state.wait().is_some() {
            return;
        }
        if policy::waits_for_reset(state, pause) {
            self.start_wait(Decider::UnattendedPolicy);
        } else if policy::wait_for_person(state).is_some_and(|wait| self.run.since(held.since) >= wait)
            && let Some((decision, text)) = policy::unattended_decision(state, &pause.reasons)
        {
            let number = pause.number;
            if self.on_answer(&Answer::new(number, decision, text), Decider::UnattendedPolicy).is_err() {
                // An agent that cannot be replanned is stopped. Every pause offers Stop.
                let _ = self.on_answer(&Answer::new(number, Decision::Stop, ""), Decider::UnattendedPolicy);
            }
        }
    }

    fn start_wait(&mut self, decider: Decider) {
        if let (Some(pause), Hold::Held(held)) = (self.state().open_pause(), &self.hold) {
            let until = policy::end_of_wait(pause, held.opened_at);
            self.run
                .record(Record::WaitStarted(Wait { until, automatic: decider == Decider::UnattendedPolicy }));
        }
    }

    /// The wall clock decides, so a wait ends on time although the machine has slept.
    pub(super) fn end_wait_when_due(&mut self) {
        if self.state().wait().is_none_or(|wait| self.run.wall() < wait.until) {
            return;
        }
        let was_refused = self.state().quota.usage_limit.is_some();
        // The reset answers no other question of the pause, so those are asked again.
        let reasons = self.state().open_pause().into_iter().flat_map(|pause| &pause.reasons);
        let is_unanswered = |reason: &&Reason| {
            reason.cause.counter().is_some() || matches!(reason.cause, Cause::Signal(_) | Cause::Confirm)
        };
        let unanswered: Vec<Reason> = reasons.filter(is_unanswered).cloned().collect();
        self.withdraw_question(Decision::Wait);
        let Some((held, answer)) = self.close_pause_by_itself(Decider::UnattendedPolicy) else { return };
        limits::merge(&mut self.pending_pause_reasons, unanswered);
        if !was_refused {
            return self.go_on(Held { call: None, ..held }, &answer);
        }
        self.thaw(&held);
        if self.life.is_down() {
            self.start_now(Some(notes::after_reset()));
        } else if !self.agent.thread(&ThreadId::MAIN).is_busy {
            self.submit(&notes::after_reset());
        }
    }

    /// A prompt has come while the run is paused at the usage limit. The agent's own prompts wait for the reset.
    pub(super) fn leave_usage_limit(&mut self, is_from_person: bool) {
        let now = self.run.wall();
        let may_leave = self.state().open_pause().is_some_and(|pause| {
            pause.is_at_usage_limit()
                && (is_from_person || pause.resets_at().is_none_or(|reset| reset <= now))
        });
        let is_left_to_person = matches!(&self.hold, Hold::Held(held) if held.is_left_to_person);
        if !may_leave || (is_left_to_person && !is_from_person) {
            return;
        }
        if is_from_person && self.state().wait().is_some() {
            self.run.record(Record::WaitCancelled);
        }
        let decider = if is_from_person { Decider::Person } else { Decider::UnattendedPolicy };
        if let Some((held, _)) = self.close_pause_by_itself(decider) {
            self.thaw(&held);
        }
    }

    /// Closes the open pause with no limit raised. If a wait was chosen, that choice is the pause's decision.
    fn close_pause_by_itself(&mut self, decider: Decider) -> Option<(Held, Answer)> {
        let number = self.state().open_pause()?.number;
        let (decision, decider) = match self.state().wait() {
            Some(Wait { automatic: true, .. }) => (Decision::Wait, Decider::UnattendedPolicy),
            Some(Wait { automatic: false, .. }) => (Decision::Wait, Decider::Person),
            None => (Decision::Continue, decider),
        };
        let answer = Answer::new(number, decision, "");
        let held = self.close_pause(decided(&answer, decider, self.limits_in_force()));
        Some((held, answer))
    }

    fn close_pause(&mut self, decided: Record) -> Held {
        self.run.record(decided);
        let Hold::Held(held) = std::mem::take(&mut self.hold) else {
            unreachable!("an open pause holds the agent")
        };
        self.quota.on_gap();
        self.take_next_prompt();
        *held
    }

    pub(super) fn on_answer(&mut self, answer: &Answer, decider: Decider) -> Result<(), Refusal> {
        let open = self.state().open_pause().filter(|pause| pause.number == answer.pause);
        let pause = open.ok_or(Refusal::Stale(answer.pause))?.clone();
        let decision = answer.decision;
        if !pause.choices.contains(&decision) {
            return Err(match decision {
                _ if pause.choices == [Decision::Stop] => Refusal::AtPlanCeiling,
                Decision::Wait if !pause.is_at_usage_limit() => Refusal::NoReset,
                Decision::Replan | Decision::Rollback if pause.is_at_usage_limit() => Refusal::AtUsageLimit,
                _ => Refusal::NotOffered(decision),
            });
        }
        if decision == Decision::Continue
            && self.state().budget.checkpoint.require_reason
            && answer.text.trim().is_empty()
        {
            return Err(Refusal::NeedsReason);
        }
        let limits = match decision {
            Decision::Continue | Decision::Replan | Decision::Rollback => {
                let limits = self.grant(&pause.reasons, &answer.overrides, answer.allowance)?;
                if decider == Decider::Person {
                    self.raise_until_reset(&pause.reasons);
                }
                limits
            }
            Decision::Wait => {
                self.start_wait(decider);
                return Ok(());
            }
            Decision::TakeOver | Decision::Stop => self.limits_in_force(),
        };
        let withdrawn = self.withdraw_question(decision);
        let mut held = self.close_pause(decided(answer, decider, limits));
        if let Some(call) = withdrawn {
            self.allowed_repeat = (decision == Decision::Continue).then(|| call.key.clone());
            held.asked = Some(call.thread.clone());
            held.call = Some(call);
        }
        match decision {
            Decision::Continue | Decision::Wait => self.go_on(held, answer),
            Decision::Replan | Decision::Rollback => {
                self.replan(&held, decision, notes::replan(self.state(), &pause, answer));
            }
            Decision::TakeOver => self.take_over(&held),
            Decision::Stop if self.state().outlives_stop() => self.stop_turn(&held),
            Decision::Stop => {
                let number = pause.number;
                let what = if decider == Decider::Person {
                    msg!("A person stopped the run at pause %{number}.", number)
                } else {
                    msg!("The unattended policy stopped the run at pause %{number}.", number)
                };
                let stop = Stop::because(sentences(
                    pause.is_at_usage_limit().then(|| pause.why()).into_iter().chain([what]),
                ));
                self.end_agent(EndReason::Stop(stop));
            }
        }
        Ok(())
    }

    /// Raises the daily caps and the quota levels that paused the run, unless an override or another run has.
    fn raise_until_reset(&mut self, shown: &[Reason]) {
        for reason in self.reasons_before(Next::Request) {
            if let Some(to) = reason.raise_to
                && shown.iter().any(|shown| shown.cause == reason.cause)
            {
                self.run.record(Record::Raised { cause: reason.cause, to, until: reason.resets_at });
            }
        }
    }

    fn limits_in_force(&self) -> (Limits, Limits) {
        (self.state().limits.clone(), self.state().ceiling.clone())
    }

    /// Returns the limits and the ceiling after the usual raise and the overrides. Other keys change the budget.
    pub(super) fn grant(
        &mut self,
        reasons: &[Reason],
        overrides: &[Override],
        allowance: Allowance,
    ) -> Result<(Limits, Limits), Refusal> {
        let state = self.state();
        let raises = raises(state, reasons, allowance);
        let (limits, ceiling) = self.limits_in_force();
        let mut budget = Budget { limits, ceiling, ..state.budget.clone() };
        for raise in &raises {
            let table = if raise.is_ceiling { &mut budget.ceiling } else { &mut budget.limits };
            table.set(raise.counter, raise.to);
        }
        let mut budget =
            budget.with_overrides(overrides).map_err(|error| Refusal::BadOverride(error.to_string()))?;
        for raise in &raises {
            let (name, table) =
                if raise.is_ceiling { ("ceiling", &budget.ceiling) } else { ("limits", &budget.limits) };
            if let Some(value) = table.get(raise.counter).filter(|value| *value < raise.least) {
                return Err(Refusal::TooLow {
                    key: format!("{name}.{}", raise.counter.key()),
                    value: raise.counter.format(value),
                    least: raise.counter.format(raise.least),
                });
            }
        }
        // The budget keeps its original limits, since each new task starts from them.
        let limits = std::mem::replace(&mut budget.limits, state.budget.limits.clone());
        let ceiling = std::mem::replace(&mut budget.ceiling, state.budget.ceiling.clone());
        if budget != state.budget {
            self.run.record(Record::BudgetChanged { budget: Box::new(budget) });
        }
        Ok((limits, ceiling))
    }

    fn go_on(&mut self, held: Held, answer: &Answer) {
        self.thaw(&held);
        if self.life.is_down() {
            return self.start_now(notes::corrections_only(answer));
        }
        if held.was_interrupted {
            return self.submit(&notes::go_on(self.state(), false, None, answer));
        }
        if let Some(thread) = &held.asked {
            let text = notes::go_on(self.state(), true, held.call.as_ref(), answer);
            if self.agent.thread(thread).is_busy {
                self.inform(thread, text);
            } else {
                self.submit(&text);
            }
        } else if notes::corrections_only(answer).is_some() || self.state().history.rollback.is_some() {
            self.inform(&ThreadId::MAIN, notes::go_on(self.state(), false, None, answer));
        }
        // Such an agent's call may have been refused before its hook's timeout, and then comes again under another id.
        if self.has_hook_timeout() {
            self.allowed_repeat = held.call.as_ref().map(|call| call.key.clone());
        }
        self.allowed_call = held.call.map(|call| call.id);
    }

    /// Keeps a note that has not been delivered yet, since that note may be a replan.
    fn inform(&mut self, thread: &ThreadId, text: String) {
        self.agent.thread(thread).note.get_or_insert(Note::informing(text));
    }

    fn replan(&mut self, held: &Held, decision: Decision, text: String) {
        let is_gated = self.state().is_held_by_hooks();
        if self.life.is_down() {
            self.thaw(held);
            return self.start_now(Some(text));
        }
        if !is_gated && self.can_restart_with_note() {
            return self.end_agent(EndReason::RestartWithNote(text));
        }
        // A command that hangs would keep the agent from ever reading the note. A rollback has
        // ended the commands already.
        if held.is_frozen && is_gated && decision == Decision::Replan {
            self.run.act(Effect::EndCommands);
        }
        self.thaw(held);
        let is_busy = self.agent.thread(&ThreadId::MAIN).is_busy;
        if is_gated {
            for thread in self.agent.threads.values_mut().filter(|thread| thread.is_busy) {
                thread.note = Some(Note::refusing(text.clone()));
            }
            if is_busy || !self.state().has_keyboard() {
                self.agent.thread(&ThreadId::MAIN).note = Some(Note::refusing(text));
                return;
            }
        }
        if is_busy {
            self.run.act(Effect::Interrupt);
            self.agent.typing_since = Some(self.run.now());
        }
        self.submit(&text);
    }

    fn take_over(&mut self, held: &Held) {
        self.thaw(held);
        self.agent.is_taken_over = true;
        self.agent.closing_requests = 0;
        self.agent.taken_over_at = self.run.now();
        for thread in self.agent.threads.values_mut() {
            thread.note = None;
        }
        let main_hook = self.agent.waiting.iter().find(|hook| hook.thread.is_main());
        let reply_ends_turn = main_hook.is_some_and(|hook| {
            self.agent.features.hooks_end_turns || matches!(hook.point, HookPoint::TurnEnd { .. })
        });
        if !reply_ends_turn && self.agent.thread(&ThreadId::MAIN).is_busy && self.state().has_keyboard() {
            self.run.act(Effect::Interrupt);
        }
    }

    fn thaw(&mut self, held: &Held) {
        // An agent that is frozen because of its hook timeout is thawed when its hooks have their replies.
        if (held.is_frozen || held.has_frozen_jobs) && self.agent.timeout != TimeoutState::Frozen {
            self.run.act(Effect::Thaw);
        }
    }

    pub(super) fn submit(&mut self, text: &str) {
        if self.state().has_keyboard() {
            // The text is typed or pasted, so an escape sequence in a file's name would act as a key.
            self.run.act(Effect::Submit(plain_text(text).into_owned()));
        }
    }
}

fn decided(answer: &Answer, decider: Decider, (limits, ceiling): (Limits, Limits)) -> Record {
    Record::Decided(Decided {
        pause: answer.pause,
        decision: answer.decision,
        automatic: decider == Decider::UnattendedPolicy,
        text: redact_and_clip(&answer.text, MESSAGE_BYTES),
        edits: answer
            .edits
            .iter()
            .map(|(name, text)| (*name, redact_and_clip(text, MESSAGE_BYTES)))
            .collect(),
        triaged: answer.triaged.clone(),
        limits,
        ceiling,
    })
}
