//! Counts, judges and decides. The engine has no I/O, clock or randomness: time arrives with each input.
//!
//! What is stored about a run is in [`State`], which changes only by journal entries. So a journal that is read
//! back gives the live state. What matters only while the host runs is here, and each part has one owner:
//!
//! - [`Life`] and [`Hold`] are the two state machines. `docs/architecture.md` draws them.
//! - [`AgentProcess`] has all that belongs to one process of the agent, and a restart replaces it.
//! - Each of the [`Detectors`] keeps its own history, and returns [`Finding`]s.
//! - [`Recorder`] alone changes the state.

mod agent;
mod attribution;
mod calls;
mod changes;
mod decision;
mod detectors;
mod gate;
mod growth;
mod hold;
mod hook_timeout;
mod input;
mod life;
mod limits;
mod notes;
mod observe;
mod once;
mod outcome;
mod pause;
mod policy;
mod pricing;
mod question;
mod quota;
mod recorder;
mod shared_caps;
mod tasks;
#[cfg(test)]
pub mod tests;
mod verification;

use self::agent::AgentProcess;
use self::attribution::Attribution;
pub use self::decision::Refusal;
use self::detectors::{Detectors, Finding};
use self::hold::Hold;
pub use self::hook_timeout::READING_TIME;
pub use self::input::{
    Answer, Effect, Exit, HookId, Input, Jobs, Now, Output, Settings, Start, Stop, StopCause,
};
use self::life::Life;
pub use self::life::Resuming;
use self::limits::Next;
pub use self::notes::held_back;
use self::pricing::Pricing;
use self::quota::QuotaMeter;
use self::recorder::Recorder;
pub use self::shared_caps::{OtherRuns, Sum};
pub use self::tasks::COMPLAINTS_BEFORE_OFFER;
use self::verification::Verification;
use crate::facts::{
    Activity, AgentFeatures, Call, CallId, Cause, Enforcement, HookPoint, Reason, Record, Response, Seen,
    WarningKind,
};
use crate::state::State;

pub struct Engine {
    run: Recorder,
    life: Life,
    hold: Hold,
    agent: AgentProcess,
    verification: Verification,
    detectors: Detectors,
    attribution: Attribution,
    pricing: Pricing,
    quota: QuotaMeter,
    other_runs: OtherRuns,
    /// The calls that were admitted or refused. A log may report them again, even after a restart.
    known_calls: Seen,
    /// Reasons that detectors have found, until a pause shows them.
    pending_pause_reasons: Vec<Reason>,
    /// The call that a person has allowed at the latest pause.
    allowed_call: Option<CallId>,
    /// The key of an allowed call that the agent has to make again, and so under another id.
    allowed_repeat: Option<String>,
    /// A prompt that came during a pause, and counts after the decision.
    next_prompt: Option<String>,
}

impl Engine {
    fn from_state(state: State, features: AgentFeatures, settings: Settings, now: Now) -> Self {
        let run = Recorder::new(state, now, settings.zone);
        Self {
            life: Life::Up,
            hold: Hold::Free,
            agent: AgentProcess::new(features, run.worked()),
            verification: Verification::Idle,
            detectors: Detectors::default(),
            attribution: Attribution::default(),
            pricing: Pricing::new(settings.prices),
            quota: QuotaMeter::default(),
            other_runs: OtherRuns::default(),
            known_calls: Seen::default(),
            pending_pause_reasons: Vec::new(),
            allowed_call: None,
            allowed_repeat: None,
            next_prompt: None,
            run,
        }
    }

    pub fn state(&self) -> &State {
        self.run.state()
    }

    pub fn into_state(self) -> State {
        self.run.into_state()
    }

    /// Journals a fact that needs no judging.
    pub fn note(&mut self, record: Record) -> Output {
        self.run.record(record);
        self.run.take_output()
    }

    pub fn decide(&mut self, now: Now, input: Input) -> Output {
        self.decide_all(now, [input])
    }

    /// Takes inputs that arrived together, and acts only after the last of them.
    pub fn decide_all(&mut self, now: Now, inputs: impl IntoIterator<Item = Input>) -> Output {
        self.run.advance(now);
        for input in inputs {
            self.on_input(input);
        }
        self.settle()
    }

    pub fn is_asking_permission(&self) -> bool {
        self.agent.calls.is_asking_permission
    }

    /// Whether the agent's own prompt is asking about a pause.
    pub fn has_open_question(&self) -> bool {
        self.agent.own_prompt.is_open()
    }

    /// The calls that may write files now, and the calls that will once their hooks are answered.
    pub fn open_calls(&self) -> impl Iterator<Item = &Call> {
        let waiting = self.agent.waiting.iter().filter_map(|hook| match &hook.point {
            HookPoint::BeforeCall(call) => Some(&**call),
            _ => None,
        });
        self.agent.calls.writing().chain(waiting)
    }

    /// Whether a person has cut the latest turn short.
    pub fn was_turn_cut_short(&self) -> bool {
        self.agent.was_interrupted || self.agent.is_taken_over
    }

    pub fn has_jobs(&self) -> bool {
        self.agent.calls.has_jobs()
    }

    pub fn has_nested_agents(&self) -> bool {
        self.agent.has_nested_agents
    }

    /// Whether a hook will get its reply without a decision, as soon as a shared cap has room or a call has ended.
    pub fn has_pending_hooks(&self) -> bool {
        self.hold.is_free() && !self.agent.waiting.is_empty() && !self.verification.is_running()
    }

    /// Why a pause is about to open, while the agent's hooks still get replies.
    pub fn reasons_of_coming_pause(&self) -> Option<&[Reason]> {
        match &self.hold {
            Hold::Pausing(pausing) => Some(&pausing.reasons),
            Hold::Free | Hold::Held(_) => None,
        }
    }

    /// Whether a hook waits for something that the log will soon report.
    pub fn is_waiting_for_log(&self) -> bool {
        !self.hold.is_held() && self.agent.waiting.iter().any(|hook| self.agent.awaits_log(hook, &self.run))
    }

    fn on_input(&mut self, input: Input) {
        if matches!(
            input,
            Input::Hook { .. } | Input::Observed(_) | Input::TreeChanged(_) | Input::SignOfLife { .. }
        ) {
            self.detectors.stall.on_sign_of_life(self.run.worked());
        }
        match input {
            Input::Hook { id, thread, point } => self.on_hook(id, thread, point),
            Input::PermissionHook { id, call } => self.on_permission_hook(id, &call),
            Input::HookClosed(id) => self.on_hook_closed(id),
            Input::Observed(observation) => self.observe(observation),
            Input::Jobs(jobs) => self.agent.calls.set_jobs(jobs),
            Input::JobsListed(jobs) => self.agent.listed_jobs = jobs,
            Input::HasNestedAgents(has_some) => self.agent.has_nested_agents = has_some,
            Input::OtherRuns(other_runs) => self.other_runs = *other_runs,
            Input::Overtaken => self.agent.calls.detach_all(),
            Input::Suspended(is_suspended) => self.agent.is_suspended = is_suspended,
            Input::SignOfLife { is_strong: true } => self.agent.telemetry.on_busy_processor(self.run.now()),
            Input::SignOfLife { is_strong: false } => {}
            Input::TreeChanged(snapshot) => self.on_snapshot(snapshot),
            Input::FolderAdded(folder) => self.run.record(Record::FolderAdded(folder)),
            Input::HeadMoved(commit) => {
                let by_agent = self.agent.calls.writing().any(Call::may_write_anywhere);
                self.run.record(Record::HeadMoved { commit, by_agent });
            }
            Input::Warning { kind, message } => self.run.warn(kind, message),
            Input::PauseRequested => self.pause_by_request(),
            Input::Held => self.open_pause(),
            Input::HoldLost(why) => self.on_hold_lost(&why),
            Input::StopRequested(stop) => self.stop(stop),
            Input::AgentExited(exit) => self.on_exit(exit),
            Input::Verified { output, exit_code } => self.on_verified(&output, exit_code),
        }
    }

    /// Does all that the latest inputs have made possible.
    fn settle(&mut self) -> Output {
        let steps = [
            Self::adopt_logged_session,
            Self::end_wait_when_due,
            Self::apply_unattended_policy,
            Self::start_when_due,
            Self::check_for_stall,
            Self::grow_limits,
            Self::advance_question,
            Self::reject_held_prompt,
            Self::answer_hooks,
            Self::hold_past_timeout,
            Self::update_activity,
            Self::check_between_hooks,
            Self::update_reservation,
        ];
        self.agent.is_near_shared_cap = self.other_runs.is_near_cap(&self.run);
        for step in steps {
            if !self.life.is_ending() {
                step(self);
            }
        }
        self.run.take_output()
    }

    /// Makes room for what the agent has done, and for what its waiting hooks would let it do.
    fn grow_limits(&mut self) {
        if !self.hold.is_free() || self.state().budget.progress.grow_up_to <= 1 {
            return;
        }
        let waiting = self.agent.waiting.iter().map(|hook| match &hook.point {
            HookPoint::BeforeCall(call) => Next::Call(call),
            HookPoint::TurnEnd { .. } => Next::Nothing,
            HookPoint::Prompt(_) | HookPoint::BeforeModelRequest => Next::Request,
        });
        for next in waiting.chain([Next::Nothing]) {
            let crossed = limits::crossed(self.run.state(), &self.agent.calls, next);
            if let Some(grown) = growth::grown_limits(self.run.state(), &crossed, next) {
                self.run.record(grown);
            }
        }
    }

    fn update_activity(&mut self) {
        let agent = &self.agent;
        let state = self.run.state();
        // Until its first prompt is seen, a headless agent is taken to be at work.
        let is_starting = !state.launch.interactive && !self.life.is_down() && agent.threads.is_empty();
        let activity = if agent.is_suspended {
            Activity::Suspended
        } else if agent.calls.is_asking_permission {
            Activity::AskingPermission
        } else if is_starting || self.verification.is_running() || agent.is_busy() {
            Activity::Working
        } else {
            Activity::Idle
        };
        if activity != state.activity {
            self.run.record(Record::ActivityChanged { activity });
        }
    }

    fn update_reservation(&mut self) {
        // A frozen request may stay unanswered for hours, and other runs must not wait for that.
        let is_stopped = self.hold.is_frozen() || self.agent.is_suspended;
        let requests = if is_stopped { 0 } else { self.agent.unanswered_requests(&self.run).count() as u64 };
        let amounts = self.other_runs.reservation(&self.run, requests);
        if amounts != self.state().spending.reserved {
            self.run.record(Record::Reserved { amounts });
        }
    }

    /// This is ahead of the state's activity, which is updated only after a whole batch of inputs.
    fn is_at_work(&self) -> bool {
        // After a yes in the agent's own prompt, the call runs before we learn of the answer.
        let is_held = self.hold.is_held()
            && self.state().enforcement != Enforcement::Watch
            && !self.has_open_question();
        !is_held && (self.state().is_working() || self.agent.is_busy())
    }

    /// Acts on what detectors have found, as the budget says.
    fn act_on(&mut self, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            match finding {
                Finding::Record(record) => self.run.record(*record),
                Finding::Warning(kind, message) => self.run.warn(kind, message),
                // If the run ended, the agent's next hook would start another one, with a whole new budget.
                Finding::CannotGoOn(message) if self.state().is_hooked() => {
                    self.run.warn(WarningKind::Uncounted, message.clone());
                    self.stop(Stop::because(message));
                }
                Finding::CannotGoOn(message) => self.stop(Stop::for_failure(message)),
                Finding::Reason(reason) => self.pause_or_warn(reason),
            }
        }
    }

    fn pause_or_warn(&mut self, reason: Reason) {
        if let Cause::Signal(signal) = reason.cause {
            match self.state().budget.signals.response(signal) {
                Response::Off => return,
                Response::Warn => return self.run.warn(WarningKind::Signal(signal), reason.message),
                Response::Pause => {}
            }
        }
        limits::merge(&mut self.pending_pause_reasons, [reason]);
    }
}
