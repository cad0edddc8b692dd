//! Carries out the answer to a pause, whether a person or the unattended policy gives it.

use std::time::Duration;

use super::notes::{self, Note};
use super::pause::Held;
use super::{Answer, Effect, Engine, Now, Output, Stop, limits};
use crate::config::Override;
use crate::facts::{
    Budget, Cause, Correction, Counter, Decided, Decision, Enforcement, HookPoint, Limits, Pause, Reason,
    Record, ThreadId, UnattendedAction,
};
use crate::state::raises;
use crate::text::{MESSAGE_BYTES, plain_text, redact_and_clip};

/// Why an answer was not taken. The run is as it was.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("pause {0} has already been answered")]
    Stale(u32),
    #[error("this budget asks for a reason to continue")]
    NeedsReason,
    #[error("this agent cannot be {}: it has no prompt or hook that we can reach", .0.past_tense())]
    NotOffered(Decision),
    #[error("{key} = {value} would pause again at once; it needs at least {least}")]
    TooLow { key: String, value: String, least: String },
    #[error("the ledger has no hypothesis {0}")]
    NoSuchHypothesis(u32),
    #[error("the run is at its ceiling on {0}; raise that with --set ceiling.{0}=VALUE")]
    AtCeiling(&'static str),
    #[error("there is no test whose result has gone stale, or the run is not paused")]
    NothingToRecheck,
    #[error("{0}")]
    BadOverride(String),
}

impl Engine {
    pub fn answer(&mut self, now: Now, answer: Answer) -> Result<Output, Refusal> {
        self.advance(now);
        self.take_answer(answer, false)?;
        Ok(self.settle())
    }

    pub fn correct(&mut self, now: Now, hypothesis: u32, correction: Correction) -> Result<Output, Refusal> {
        self.advance(now);
        self.state.ledger.get(hypothesis).ok_or(Refusal::NoSuchHypothesis(hypothesis))?;
        self.record(Record::Corrected { hypothesis, correction });
        if let Some(due) = self.due.iter().position(|reason| reason.cause.counter() == Some(Counter::Retries))
        {
            self.due.remove(due);
            let worst = self.state.ledger.open().max_by_key(|open| open.retries).map(|open| open.number);
            self.due.extend(
                worst.map(|number| limits::exhausted_retries(&self.state, number)).unwrap_or_default(),
            );
        }
        Ok(self.settle())
    }

    pub(super) fn stop_by_request(&mut self, stop: Stop) {
        if self.stop.is_some() {
            return;
        }
        if let Some(pause) = self.state.open_pause() {
            let (limits, ceiling) = (self.state.limits.clone(), self.state.ceiling.clone());
            self.record(decided(Answer::new(pause.number, Decision::Stop, ""), false, limits, ceiling));
        }
        self.terminate(stop);
    }

    fn terminate(&mut self, stop: Stop) {
        let is_spared = self.state.launch.attached.is_some() && !stop.is_decision();
        self.stop = Some(stop);
        self.act(if is_spared { Effect::Release } else { Effect::Terminate });
    }

    fn take_answer(&mut self, answer: Answer, automatic: bool) -> Result<(), Refusal> {
        let open = self.state.open_pause().filter(|pause| pause.number == answer.pause);
        let pause = open.ok_or(Refusal::Stale(answer.pause))?.clone();
        let decision = answer.decision;
        if !pause.choices.contains(&decision) {
            return Err(Refusal::NotOffered(decision));
        }
        if decision == Decision::Continue
            && self.state.budget.checkpoint.require_reason
            && answer.text.trim().is_empty()
        {
            return Err(Refusal::NeedsReason);
        }
        let (limits, ceiling) = match decision {
            Decision::Continue | Decision::Replan | Decision::Rollback => {
                self.grant(&pause.reasons, &answer.overrides)?
            }
            Decision::TakeOver | Decision::Stop => (self.state.limits.clone(), self.state.ceiling.clone()),
        };
        self.record(decided(answer.clone(), automatic, limits, ceiling));
        let held = self.held.take().expect("an open pause holds the agent");
        // A command that hangs would keep the agent from ever reading its note.
        if held.is_frozen && decision == Decision::Replan && self.state.enforcement == Enforcement::Gate {
            self.act(Effect::EndCommands);
        }
        let restarts =
            matches!(decision, Decision::Replan | Decision::Rollback) && self.takes_notes_only_at_start();
        if held.is_frozen && decision != Decision::Stop && !restarts {
            self.act(Effect::Thaw);
        }
        self.start_next_task();
        match decision {
            Decision::Continue if self.down.is_some() => {
                self.start_after_resume(notes::corrections_only(&answer));
            }
            Decision::Replan | Decision::Rollback if self.down.is_some() => {
                self.start_after_resume(Some(notes::replan(&self.state, &pause, &answer)));
            }
            Decision::Replan | Decision::Rollback if restarts => {
                self.parting_note = Some(notes::replan(&self.state, &pause, &answer));
                self.act(Effect::Terminate);
            }
            Decision::Continue => self.go_on(held, &answer),
            Decision::Replan | Decision::Rollback => self.replan(&pause, &answer),
            Decision::TakeOver => self.take_over(),
            Decision::Stop => {
                let who = if automatic { "The unattended policy" } else { "A person" };
                self.terminate(Stop::because(format!("{who} stopped the run at pause {}.", pause.number)));
            }
        }
        Ok(())
    }

    /// The limits and the ceiling after an allowance and the answer's overrides. Other keys change the budget.
    pub(super) fn grant(
        &mut self,
        reasons: &[Reason],
        overrides: &[Override],
    ) -> Result<(Limits, Limits), Refusal> {
        let raises = raises(&self.state, reasons);
        let mut in_force = Budget {
            limits: self.state.limits.clone(),
            ceiling: self.state.ceiling.clone(),
            ..self.state.budget.clone()
        };
        for raise in &raises {
            let set = if raise.is_ceiling { &mut in_force.ceiling } else { &mut in_force.limits };
            set.set(raise.counter, Some(raise.to));
        }
        let in_force =
            in_force.with_overrides(overrides).map_err(|error| Refusal::BadOverride(error.to_string()))?;
        for raise in &raises {
            let (table, set) =
                if raise.is_ceiling { ("ceiling", &in_force.ceiling) } else { ("limits", &in_force.limits) };
            if let Some(value) = set.get(raise.counter).filter(|value| *value < raise.least) {
                return Err(Refusal::TooLow {
                    key: format!("{table}.{}", raise.counter.key()),
                    value: raise.counter.format(value),
                    least: raise.counter.format(raise.least),
                });
            }
        }
        let (limits, ceiling) = (in_force.limits.clone(), in_force.ceiling.clone());
        let budget = Budget {
            limits: self.state.budget.limits.clone(),
            ceiling: self.state.budget.ceiling.clone(),
            ..in_force
        };
        if budget != self.state.budget {
            self.record(Record::BudgetChanged { budget: Box::new(budget) });
        }
        Ok((limits, ceiling))
    }

    fn go_on(&mut self, held: Held, answer: &Answer) {
        let was_asked = held.asked.is_some();
        if held.was_interrupted {
            return self.submit(notes::go_on(&self.state, false, None, answer));
        }
        if was_asked || notes::corrections_only(answer).is_some() || self.state.history.rollback.is_some() {
            let refused = held.call.as_ref().filter(|_| was_asked);
            let text = notes::go_on(&self.state, was_asked, refused, answer);
            let thread = held.asked.unwrap_or(ThreadId::MAIN);
            if self.thread(&thread).is_busy || !was_asked {
                // An undelivered replan note matters more.
                self.thread(&thread).note.get_or_insert(Note::informing(text));
            } else {
                self.submit(text);
            }
        }
        self.cleared_call = held.call.map(|call| call.id);
    }

    fn replan(&mut self, pause: &Pause, answer: &Answer) {
        let text = notes::replan(&self.state, pause, answer);
        let is_gated = self.state.enforcement == Enforcement::Gate;
        if is_gated {
            for thread in self.threads.values_mut().filter(|thread| thread.is_busy) {
                thread.note = Some(Note::refusing(text.clone()));
            }
        }
        let has_keyboard = self.state.has_keyboard();
        let is_busy = self.thread(&ThreadId::MAIN).is_busy;
        if is_gated && (is_busy || !has_keyboard) {
            self.thread(&ThreadId::MAIN).note = Some(Note::refusing(text));
            return;
        }
        if is_busy {
            self.act(Effect::Interrupt);
            self.steering_since = Some(self.now.steady);
        }
        self.submit(text);
    }

    fn submit(&mut self, text: String) {
        if self.state.has_keyboard() {
            // It is typed or pasted, where an escape in a file's name would be a key.
            self.act(Effect::Submit(plain_text(&text).into_owned()));
        }
    }

    fn take_over(&mut self) {
        self.is_taken_over = true;
        for thread in self.threads.values_mut() {
            thread.note = None;
        }
        let main_hook =
            self.waiting.iter().find(|waiting| waiting.thread.is_main()).map(|waiting| &waiting.point);
        let ends_by_hook = match main_hook {
            Some(HookPoint::TurnEnd { .. }) => true,
            Some(_) => self.features.hooks_end_turns,
            None => false,
        };
        if !ends_by_hook && self.thread(&ThreadId::MAIN).is_busy {
            self.act(Effect::Interrupt);
        }
    }

    /// Whether a person will get to answer a pause for these reasons.
    pub(super) fn form_will_open(&self, reasons: &[Reason]) -> bool {
        !self.state.launch.foreground || self.unattended_decision(reasons).is_none()
    }

    pub(super) fn apply_unattended_policy(&mut self) {
        let (Some(pause), Some(held)) = (self.state.open_pause(), &self.held) else { return };
        let patience = if self.state.launch.foreground {
            Some(Duration::ZERO)
        } else {
            self.state.budget.unattended.after
        };
        if patience.is_none_or(|patience| self.since(held.since) < patience) {
            return;
        }
        let number = pause.number;
        if let Some((decision, text)) = self.unattended_decision(&pause.reasons)
            && self.take_answer(Answer::new(number, decision, text), true).is_err()
        {
            // An agent that cannot be replanned is stopped, and any agent can be.
            let _ = self.take_answer(Answer::new(number, Decision::Stop, ""), true);
        }
    }

    /// What the policy answers, or `None` if it waits for a person.
    fn unattended_decision(&self, reasons: &[Reason]) -> Option<(Decision, String)> {
        let (policy, task) = (&self.state.budget.unattended, &self.state.task);
        if reasons.iter().any(|reason| reason.cause == Cause::Manual) {
            return None;
        }
        let may_extend =
            reasons.iter().all(|reason| matches!(reason.cause, Cause::Limit(_) | Cause::Checkpoint));
        if let Some(evidence) =
            task.new_evidence.as_ref().filter(|_| may_extend && task.extensions < policy.extensions)
        {
            return Some((Decision::Continue, format!("New evidence: {evidence}.")));
        }
        let may_replan =
            !task.was_replanned_automatically && !reasons.iter().any(|reason| reason.cause.needs_a_person());
        let by_default =
            if self.state.launch.interactive { UnattendedAction::Wait } else { UnattendedAction::Stop };
        match policy.action.unwrap_or(by_default) {
            UnattendedAction::Wait => None,
            UnattendedAction::Replan if may_replan => Some((Decision::Replan, String::new())),
            UnattendedAction::Replan | UnattendedAction::Stop => Some((Decision::Stop, String::new())),
        }
    }
}

fn decided(answer: Answer, automatic: bool, limits: Limits, ceiling: Limits) -> Record {
    Record::Decided(Decided {
        pause: answer.pause,
        decision: answer.decision,
        automatic,
        text: redact_and_clip(&answer.text, MESSAGE_BYTES),
        edits: answer
            .edits
            .iter()
            .map(|(name, text)| (*name, redact_and_clip(text, MESSAGE_BYTES)))
            .collect(),
        sorted: answer.sorted,
        limits,
        ceiling,
    })
}
