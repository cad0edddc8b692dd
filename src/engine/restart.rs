//! Starting the agent again: after a resume, and on each rung of the retry ladder.

use std::time::Duration;

use super::observe::Hooks;
use super::pause::Held;
use super::{Effect, Engine, Jobs, Now, Output, Refusal, Start, limits, notes};
use crate::config::{Override, Prices};
use crate::facts::{
    Activity, AgentFeatures, Cause, Conversation, Counter, Decision, Enforcement, Reason, Record, Restart,
    Resumption, WarningKind,
};
use crate::state::{State, checkpoint, is_still_crossed};

const LONGEST_BACKOFF: Duration = Duration::from_hours(1);

/// How a person asked for a resume.
pub struct Resuming {
    /// What happened while the run was down.
    pub caught_up: Vec<Record>,
    pub resumption: Resumption,
    pub overrides: Vec<Override>,
    /// They do not want to be asked.
    pub is_confirmed: bool,
    pub rechecks: bool,
}

/// The agent is not running.
#[derive(Default)]
pub struct Down {
    /// It was waiting for a prompt, and needs none from us.
    was_idle: bool,
    /// When to start it, once that is decided.
    start: Option<(Duration, Start)>,
}

impl Engine {
    /// Nothing is to be written if it fails.
    pub fn resume(
        state: State,
        prices: Prices,
        now: Now,
        resuming: Resuming,
    ) -> Result<(Self, Output), Refusal> {
        let was_idle =
            state.launch.interactive && state.activity == Activity::Idle && state.open_pause().is_none();
        let earlier = state.stopping_pause().map(|pause| pause.reasons.clone()).unwrap_or_default();
        let mut engine = Self::around(state, AgentFeatures::default(), prices, now);
        engine.down = Some(Down { was_idle, start: None });
        let findings = resuming.resumption.findings.join(" ");
        resuming
            .caught_up
            .into_iter()
            .chain([Record::Resumed(resuming.resumption)])
            .for_each(|record| engine.record(record));

        let crossed = |engine: &Self| {
            let mut reasons = engine.standing_reasons();
            limits::merge(
                &mut reasons,
                earlier.iter().filter(|reason| is_still_crossed(&engine.state, reason)).cloned(),
            );
            reasons
        };
        let reasons = crossed(&engine);
        engine.raise_limits(if resuming.is_confirmed { &reasons } else { &[] }, &resuming.overrides)?;
        if resuming.rechecks {
            engine.start_recheck();
        }
        if resuming.is_confirmed {
            engine.start_after_resume(None);
        } else {
            let message = if findings.is_empty() {
                "Resume: nothing has changed since the checkpoint.".to_owned()
            } else {
                format!("Resume: {findings}")
            };
            let reasons = [Reason::new(Cause::Resume, message)].into_iter().chain(crossed(&engine)).collect();
            engine.pause_before_start(reasons);
        }
        let output = engine.settle();
        Ok((engine, output))
    }

    /// A ceiling moves only as far as the person says.
    fn raise_limits(&mut self, reasons: &[Reason], overrides: &[Override]) -> Result<(), Refusal> {
        let (ceilings, others): (Vec<Reason>, Vec<Reason>) =
            reasons.iter().cloned().partition(|reason| matches!(reason.cause, Cause::Ceiling(_)));
        let (limits, ceiling) = self.grant(&others, overrides)?;
        self.record(Record::LimitsChanged { limits, ceiling });
        let stuck = ceilings
            .iter()
            .find(|reason| is_still_crossed(&self.state, reason))
            .and_then(|reason| reason.cause.counter());
        stuck.map_or(Ok(()), |counter| Err(Refusal::AtCeiling(counter.key())))
    }

    fn pause_before_start(&mut self, reasons: Vec<Reason>) {
        let choices = vec![Decision::Continue, Decision::Replan, Decision::Rollback, Decision::Stop];
        let held = Held { since: self.now.steady, ..Held::default() };
        self.hold_for_decision(reasons, checkpoint::fill(&self.state, None, None), choices, held);
    }

    /// `note` is the person's, if they had something to say. During a backoff, this cuts the wait short.
    pub(super) fn start_after_resume(&mut self, note: Option<String>) {
        let Some(down) = &mut self.down else { return };
        let is_silent = down.was_idle && note.is_none() && self.state.history.rollback.is_none();
        let start = down.start.take().map_or(
            Start { conversation: Conversation::Existing, is_fallback: false, note: None },
            |(_, start)| start,
        );
        down.start = Some((
            self.now.steady,
            Start { note: Some(note.unwrap_or_default()).filter(|_| !is_silent), ..start },
        ));
    }

    pub(super) fn start_when_due(&mut self) {
        let (now, is_free) =
            (self.now.steady, self.held.is_none() && self.pausing.is_none() && !self.is_verifying());
        if let Some((_, start)) =
            self.down.as_mut().and_then(|down| down.start.take_if(|(due, _)| is_free && *due <= now))
        {
            let note = start.note.map(|note| notes::resumed(&self.state, &note));
            self.act(Effect::Start(Start { note, ..start }));
        }
    }

    /// The host has carried out `Effect::Start`.
    pub fn restart(&mut self, restart: Restart, features: AgentFeatures) -> Output {
        self.may_lack_conversation = restart.conversation == Conversation::Existing;
        self.record(Record::AgentRestarted(restart));
        (self.features, self.down, self.hooks, self.agent_started) =
            (features, None, Hooks::Unheard, self.worked);
        self.sight = Default::default();
        self.note_sign_of_life();
        self.warn_of_what_is_hidden();
        self.settle()
    }

    pub(super) fn can_start_again(&self) -> bool {
        self.features.can_resume && !self.state.launch.interactive && self.state.launch.attached.is_none()
    }

    pub(super) fn takes_notes_only_at_start(&self) -> bool {
        self.state.enforcement != Enforcement::Gate && self.can_start_again()
    }

    /// The agent has been ended so that it can be given this note.
    pub(super) fn start_with(&mut self, note: String) {
        let start = Start { conversation: Conversation::Existing, is_fallback: false, note: Some(note) };
        self.go_down(Duration::ZERO, start);
    }

    /// The rung of the ladder that a break would lead to.
    pub(super) fn next_rung(&self) -> Option<Start> {
        let (policy, rungs) = (&self.state.budget.recovery, self.state.history.rungs);
        let start =
            |conversation, is_fallback| Start { conversation, is_fallback, note: Some(String::new()) };
        match rungs.checked_sub(policy.resumes) {
            _ if policy.resumes == 0
                || self.state.launch.interactive
                || self.state.launch.attached.is_some() =>
            {
                None
            }
            None => Some(start(Conversation::Existing, false)),
            Some(0) => Some(start(Conversation::New, false)),
            Some(1) if !policy.fallback.is_empty() => Some(start(Conversation::New, true)),
            Some(_) => None,
        }
    }

    /// Arranges to start an agent that has failed again, and returns whether it could.
    pub(super) fn recover(&mut self, why: String) -> bool {
        let (wait, start) = if std::mem::take(&mut self.may_lack_conversation) {
            self.warn(
                WarningKind::Resume,
                "The agent could not take up its own conversation, so a new one starts from the handoff."
                    .to_owned(),
            );
            (
                Duration::ZERO,
                Start { conversation: Conversation::New, is_fallback: false, note: Some(String::new()) },
            )
        } else {
            let Some(start) = self.next_rung() else { return false };
            let doubling = 2_u32.saturating_pow(self.state.history.rungs);
            let wait = self.state.budget.recovery.backoff.saturating_mul(doubling).min(LONGEST_BACKOFF);
            self.record(Record::AgentBroke {
                message: format!(
                    "{why} It starts again in {}.",
                    Counter::Time.format(wait.as_millis() as u64)
                ),
            });
            (wait, start)
        };
        self.go_down(wait, start);
        true
    }

    fn go_down(&mut self, wait: Duration, start: Start) {
        self.threads.clear();
        self.waiting.clear();
        self.running.clear();
        (self.jobs, self.is_asking_permission) = (Jobs::None, false);
        self.down = Some(Down { was_idle: false, start: Some((self.now.steady + wait, start)) });
    }
}
