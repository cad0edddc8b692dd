//! The agent's life cycle: its start, a restart after a break, and its end.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use super::agent::AgentProcess;
use super::detectors::hidden_counters;
use super::hold::Hold;
use super::limits::Next;
use super::recorder::milliseconds;
use super::verification::Purpose;
use super::{
    Effect, Engine, Exit, Now, Output, Refusal, Settings, Start, Stop, limits, notes, outcome, policy, quota,
};
use crate::config::Override;
use crate::facts::{
    Activity, AgentFeatures, Allowance, Cause, Conversation, Counter, Launch, Observation, Reason, Record,
    Response, Restart, Resumption, Signal, ThreadId, WarningKind,
};
use crate::state::{State, is_still_crossed};
use crate::text::{MESSAGE_BYTES, Message, excerpt, masked, redact_and_clip, sentences};

/// How many of an attached agent's earlier calls are shown.
const EARLIER_CALLS_SHOWN: usize = 30;

pub enum Life {
    Up,
    /// We have told the host to end or release the agent, and `Input::AgentExited` will follow.
    Ending(EndReason),
    /// The agent is not running, and will be started again.
    AwaitingRestart(AwaitingRestart),
    /// The agent has exited, and the end of the run waits for `done_when`.
    Exited(Exit),
    /// The end of the run is journaled.
    Ended,
}

pub enum EndReason {
    Stop(Stop),
    /// The retry ladder will start the agent again.
    Hung,
    /// This agent can be given a note only as its first prompt.
    RestartWithNote(String),
}

pub struct AwaitingRestart {
    /// The agent was waiting for the person's prompt, so it needs no prompt from us.
    was_idle: bool,
    /// When and how to start the agent, once that is decided.
    start: Option<(Duration, Start)>,
}

/// How a person asked for a resume.
pub struct Resuming {
    /// What happened while the run had no host.
    pub caught_up: Vec<Record>,
    pub resumption: Resumption,
    pub overrides: Vec<Override>,
    /// The person does not want to be asked.
    pub is_confirmed: bool,
    pub rechecks: bool,
}

impl Life {
    /// Whether nothing that the agent does matters any more.
    pub fn is_ending(&self) -> bool {
        matches!(self, Self::Ending(_) | Self::Ended)
    }

    pub fn is_down(&self) -> bool {
        matches!(self, Self::AwaitingRestart(_))
    }
}

impl Engine {
    pub fn start(
        mut launch: Launch,
        features: AgentFeatures,
        settings: Settings,
        now: Now,
    ) -> (Self, Output) {
        launch.budget.task.goal = launch.budget.task.goal.as_deref().map(masked);
        let mut engine = Self::from_state(State::new(launch.clone(), now.wall), features, settings, now);
        engine.run.record(Record::RunStarted(Box::new(launch)));
        engine.report_hidden_counters();
        let output = engine.run.take_output();
        (engine, output)
    }

    fn report_hidden_counters(&mut self) {
        self.act_on(hidden_counters(self.agent.features));
        if !self.agent.features.reports_quota {
            self.act_on(quota::unreported(self.state()));
        }
    }

    /// Joins an agent that is already at work. Its history is shown, and none of it is charged.
    pub fn join(&mut self, history: Vec<Observation>) -> Output {
        let mut prompts = Vec::new();
        let mut calls = Vec::new();
        let mut call_ids = HashSet::new();
        let mut tokens = BTreeMap::new();
        let mut is_busy = !self.state().launch.interactive;
        for observation in history {
            match observation {
                Observation::Prompt(prompt) => {
                    is_busy = true;
                    if prompt.from_person && !notes::is_ours(&prompt.text) {
                        prompts.push(prompt.text);
                    }
                }
                Observation::Call(call) if call_ids.insert(call.id.clone()) => {
                    calls.push(format!("{:6}{}", call.verb(), excerpt(&call.title(), 200)));
                }
                Observation::Usage(used) => _ = tokens.insert(used.response, used.usage.charged()),
                Observation::TurnEnded(thread) if thread.as_ref().is_none_or(ThreadId::is_main) => {
                    is_busy = false;
                }
                Observation::Interrupted => is_busy = false,
                Observation::LogFound
                | Observation::SessionLogged(_)
                | Observation::ContextWindow(_)
                | Observation::Quota(_)
                | Observation::PermissionAsked
                | Observation::PermissionAnswered => self.observe(observation),
                _ => {}
            }
        }
        // The first prompt may be in the agent's command, from which a resume must remove it. The last is the goal.
        if prompts.len() > 2 {
            prompts.drain(1..prompts.len() - 1);
        }
        for prompt in prompts {
            self.run.record(Record::TaskStarted { prompt: redact_and_clip(&prompt, MESSAGE_BYTES) });
        }
        let tokens = Counter::Tokens.format(tokens.into_values().fold(0, u64::saturating_add));
        let summary = msg!(
            "attached; not counted: %{calls}, %{tokens} tokens",
            calls = plural!(calls.len(), "call"),
            tokens
        );
        let latest_calls = calls.split_off(calls.len().saturating_sub(EARLIER_CALLS_SHOWN));
        self.run.record(Record::HistoryFound { summary, latest_calls });
        if is_busy && !self.agent.features.hides_calls && !self.state().counted.contains(&Counter::Steps) {
            let message = msg!(
                "The agent's log has not been found. Until it is, only files and time are limited; --log names it."
            );
            self.run.warn(WarningKind::Uncounted, message);
        }
        self.agent.thread(&ThreadId::MAIN).is_busy = is_busy;
        self.settle()
    }

    /// Goes on with a stored run. After a refusal, nothing must be written to its journal.
    pub fn resume(
        state: State,
        settings: Settings,
        now: Now,
        resuming: Resuming,
    ) -> Result<(Self, Output), Refusal> {
        let was_idle =
            state.launch.interactive && state.activity == Activity::Idle && state.open_pause().is_none();
        let earlier_reasons = state.stopping_pause().map(|pause| pause.reasons.clone()).unwrap_or_default();
        let mut engine = Self::from_state(state, AgentFeatures::default(), settings, now);
        engine.life = Life::AwaitingRestart(AwaitingRestart { was_idle, start: None });
        let findings = match resuming.resumption.findings.as_slice() {
            [] => msg!("Nothing has changed since it stopped."),
            findings => sentences(findings),
        };
        for record in resuming.caught_up.into_iter().chain([Record::Resumed(resuming.resumption)]) {
            engine.run.record(record);
        }

        let crossed = |engine: &Self| {
            let mut reasons = engine.standing_reasons();
            let still_crossed =
                earlier_reasons.iter().filter(|reason| is_still_crossed(engine.state(), reason));
            limits::merge(&mut reasons, still_crossed.cloned());
            reasons
        };
        let accepted = if resuming.is_confirmed { crossed(&engine) } else { Vec::new() };
        engine.raise_limits(accepted, &resuming.overrides)?;
        if resuming.rechecks {
            engine.verification.start_recheck(&mut engine.run);
        }
        if resuming.is_confirmed {
            engine.start_now(None);
        } else {
            let resume =
                Reason::new(Cause::Resume, msg!("The run is about to resume. %{findings}", findings));
            engine.pause_before_start([resume].into_iter().chain(crossed(&engine)).collect());
        }
        // The agent is started at the next input, with which the host says what other runs have spent.
        let output = engine.run.take_output();
        Ok((engine, output))
    }

    /// A ceiling is raised only by the person's overrides.
    fn raise_limits(&mut self, reasons: Vec<Reason>, overrides: &[Override]) -> Result<(), Refusal> {
        let (ceilings, others): (Vec<_>, Vec<_>) =
            reasons.into_iter().partition(|reason| matches!(reason.cause, Cause::Ceiling(_)));
        let (limits, ceiling) = self.grant(&others, overrides, Allowance::Half)?;
        self.run.record(Record::LimitsChanged { limits, ceiling });
        match ceilings.iter().find(|reason| is_still_crossed(self.state(), reason)) {
            Some(reason) => Err(Refusal::AtCeiling(reason.cause.key())),
            None => Ok(()),
        }
    }

    /// Starts an agent that awaits a restart, without any further wait. `note` is what the person has to say.
    pub(super) fn start_now(&mut self, note: Option<String>) {
        let Life::AwaitingRestart(awaiting) = &mut self.life else { return };
        let needs_no_prompt =
            awaiting.was_idle && note.is_none() && self.run.state().history.rollback.is_none();
        let mut start =
            awaiting.start.take().map_or(Start::new(Conversation::Existing, None), |(_, start)| start);
        start.note = if needs_no_prompt { None } else { Some(note.unwrap_or_default()) };
        awaiting.start = Some((self.run.now(), start));
    }

    pub(super) fn start_when_due(&mut self) {
        let Life::AwaitingRestart(awaiting) = &mut self.life else { return };
        let is_due = awaiting.start.as_ref().is_some_and(|(due, _)| *due <= self.run.now());
        if !is_due || !self.hold.is_free() || self.verification.is_running() {
            return;
        }
        let full_caps = self.other_runs.crossed(&self.run, Next::Request);
        if !full_caps.is_empty() {
            self.pause_before_start(full_caps);
        } else if let Some((_, start)) = awaiting.start.take() {
            let note = start.note.map(|note| notes::resumed(self.run.state(), &note));
            self.run.act(Effect::Start(Start { note, ..start }));
        }
    }

    /// The host has carried out `Effect::Start`.
    pub fn restart(&mut self, restart: Restart, features: AgentFeatures) -> Output {
        self.life = Life::Up;
        self.agent = AgentProcess::new(features, self.run.worked());
        self.agent.may_lack_conversation = restart.conversation == Conversation::Existing;
        self.run.record(Record::AgentRestarted(restart));
        self.detectors.stall.on_sign_of_life(self.run.worked());
        self.report_hidden_counters();
        self.quota.on_gap();
        self.settle()
    }

    pub(super) fn can_restart_with_note(&self) -> bool {
        self.agent.features.can_resume && self.state().may_start_agent_again()
    }

    /// Reports a stalled agent, and ends it if the retry ladder can start it again.
    pub(super) fn check_for_stall(&mut self) {
        if self.life.is_down() {
            return;
        }
        let is_verifying = self.verification.is_running();
        let Some(stall) = self.detectors.stall.check(&self.run, &self.agent.calls, is_verifying) else {
            return;
        };
        let only_warns = self.state().budget.signals.response(Signal::Stall) == Response::Warn;
        if only_warns && !is_verifying && policy::next_restart(self.state()).is_some() {
            self.end_agent(EndReason::Hung);
        }
        self.act_on([stall]);
    }

    pub(super) fn end_agent(&mut self, reason: EndReason) {
        // An attached agent is the person's own process, so only a decision ends it.
        let is_released = self.state().launch.attached.is_some()
            && matches!(&reason, EndReason::Stop(stop) if !stop.is_decision());
        self.life = Life::Ending(reason);
        self.run.act(if is_released { Effect::Release } else { Effect::Terminate });
    }

    pub(super) fn on_exit(&mut self, exit: Exit) {
        match std::mem::replace(&mut self.life, Life::Ended) {
            Life::Ended => {}
            Life::Ending(EndReason::Stop(stop)) => self.end_run(Some(&stop), &exit),
            Life::Ending(EndReason::RestartWithNote(note)) => {
                self.await_restart(Duration::ZERO, Start::new(Conversation::Existing, Some(note)));
            }
            Life::Ending(EndReason::Hung) => {
                self.on_break(&msg!("The agent hung."), &Exit { code: exit.code.max(1), ..exit });
            }
            _ if self.can_wait_for_reset() => {
                self.hold = Hold::Free;
                self.agent.drop_unfinished_work();
                self.life = Life::AwaitingRestart(AwaitingRestart { was_idle: false, start: None });
                self.pause_before_start(Vec::from_iter(quota::usage_limit_reason(&self.run)));
            }
            _ if self.agent.has_failed_at_timeout => self.on_clean_exit(Exit { code: 0, ..exit }),
            _ if exit.code != 0 => {
                self.on_break(&msg!("The agent exited with code %{code}.", code = exit.code), &exit);
            }
            _ if self.can_restart_with_note()
                && self.hold.is_free()
                && let Some(note) = self.agent.take_missed_note() =>
            {
                self.await_restart(Duration::ZERO, Start::new(Conversation::Existing, Some(note)));
            }
            _ => self.on_clean_exit(exit),
        }
    }

    /// Whether the agent has exited at the usage limit, and can be started again after the reset.
    fn can_wait_for_reset(&self) -> bool {
        self.state().quota.usage_limit.is_some() && self.can_restart_with_note() && !self.hold.is_held()
    }

    fn on_break(&mut self, why: &Message, exit: &Exit) {
        if !self.hold.is_free() {
            self.end_run(None, exit);
        } else if std::mem::take(&mut self.agent.may_lack_conversation) {
            let message = msg!(
                "The agent could not continue its own conversation, so a new one starts from the handoff."
            );
            self.run.warn(WarningKind::Resume, message);
            self.await_restart(Duration::ZERO, Start::new(Conversation::New, Some(String::new())));
        } else if let Some((wait, start)) = policy::next_restart(self.state()) {
            let message = msg!(
                "%{why} It starts again in %{wait}.",
                why,
                wait = Counter::Time.format(milliseconds(wait))
            );
            self.run.record(Record::AgentBroke { message });
            self.await_restart(wait, start);
        } else {
            self.end_run(None, exit);
        }
    }

    fn await_restart(&mut self, wait: Duration, start: Start) {
        self.agent.drop_unfinished_work();
        let start = Some((self.run.now() + wait, start));
        self.life = Life::AwaitingRestart(AwaitingRestart { was_idle: false, start });
    }

    fn on_clean_exit(&mut self, exit: Exit) {
        let state = self.state();
        let is_checked = state.task.done_check.as_ref().is_some_and(|check| check.tree == state.tree);
        // In such a conversation, the command has run at the end of each turn that changed a file.
        let is_chat = state.is_hooked() && state.outlives_stop();
        match state.budget.task.done_when.clone() {
            Some(command) if !is_checked && !is_chat => {
                self.life = Life::Exited(exit);
                self.agent.waiting.clear();
                if !self.verification.is_running() {
                    self.verification.start(&mut self.run, command, Purpose::Exit);
                }
            }
            _ => self.end_run(None, &exit),
        }
    }

    pub(super) fn end_run(&mut self, stop: Option<&Stop>, exit: &Exit) {
        self.life = Life::Ended;
        if stop.is_none() {
            self.warn_of_missed_pause();
            self.judge_finished_turn();
        }
        let losses = self.detectors.losses.on_turn_end();
        self.act_on(losses);
        if self.state().stopping_pause().is_none() {
            self.run.save_checkpoint();
        }
        self.run.record(Record::RunEnded(outcome::ending(&self.run, stop, exit)));
    }

    fn warn_of_missed_pause(&mut self) {
        for reason in self.standing_reasons() {
            // Reaching the limit on retries spends nothing beyond it.
            if reason.cause != Cause::Limit(Counter::Retries) {
                let message =
                    msg!("%{message} The agent ended before it could be held.", message = reason.message);
                self.run.warn(WarningKind::for_missed_pause(reason.cause), message);
            }
        }
    }
}
