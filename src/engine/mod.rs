//! Counts, judges and decides. It has no I/O, clock or randomness: time arrives with each input.
//!
//! What a run *is* lives in [`State`], which changes only by journal entries, so a journal read
//! back gives the live state. What only matters while the agent lives (waiting hooks, running
//! calls, undelivered notes) lives in [`Engine`].

mod attach;
mod blindness;
mod calls;
mod changes;
mod decision;
mod ending;
mod gate;
mod input;
mod limits;
mod losses;
mod notes;
mod observe;
mod once;
mod pause;
mod repetition;
mod restart;
mod signals;
mod spending;
#[cfg(test)]
pub mod tests;
mod verdicts;
mod verify;

use std::collections::BTreeMap;
use std::time::Duration;

pub use decision::Refusal;
pub use input::{Answer, Effect, Exit, HookId, Input, Jobs, Now, Output, Start, Stop, StopCause};
pub use restart::Resuming;

use crate::config::Prices;
use crate::facts::{
    Activity, AgentFeatures, Call, CallId, Counter, Entry, HookPoint, Launch, Reason, Recent, Record, Seen,
    ThreadId, WarningKind,
};
use crate::state::{State, fill_checkpoint};
use crate::text::{MESSAGE_BYTES, masked, redact_and_clip};

/// The host ticks several times a second, so a longer silence means that the machine slept.
const SLEEP_GAP: Duration = Duration::from_secs(5);
/// How far a reader's clock may fall behind, in milliseconds.
const CLOCK_INTERVAL: u64 = 5_000;

pub struct Engine {
    state: State,
    features: AgentFeatures,
    now: Now,
    worked: Duration,
    /// The clock in the latest entry.
    journaled_work: u64,
    output: Output,
    threads: BTreeMap<ThreadId, gate::Thread>,
    waiting: Vec<gate::Waiting>,
    running: Vec<calls::Running>,
    /// Calls that the log has told of and the gate has not met.
    announced: Recent<CallId, Call>,
    /// Calls that have been admitted or refused.
    known: Seen,
    hooks: observe::Hooks,
    jobs: Jobs,
    is_asking_permission: bool,
    is_suspended: bool,
    /// Reasons that results have raised, until a pause takes them up.
    due: Vec<Reason>,
    pausing: Option<pause::Pausing>,
    /// From the opening of a pause to its decision.
    held: Option<pause::Held>,
    /// A call that a person has let through.
    cleared_call: Option<CallId>,
    /// A prompt that came during a pause.
    next_task: Option<String>,
    is_taken_over: bool,
    stop: Option<Stop>,
    prices: Prices,
    /// The latest that the agent was seen to use.
    model: String,
    repetition: repetition::Repetition,
    watch: signals::Watch,
    sight: blindness::Sight,
    attribution: changes::Attribution,
    losses: losses::Losses,
    /// By fingerprint, solved ones included.
    failures_seen: Seen,
    verification: verify::Verification,
    /// The agent has gone, and the run's end waits for `done_when`.
    exit: Option<Exit>,
    down: Option<restart::Down>,
    /// The agent was told to go on with a conversation, and has not yet shown that it found it.
    may_lack_conversation: bool,
    /// We have ended the agent in order to start it again with this note.
    parting_note: Option<String>,
    /// When we began to type a replan at an agent that no hook holds meanwhile.
    steering_since: Option<Duration>,
    logged_session: Option<String>,
    /// We have ended the agent because it hung.
    has_hung: bool,
    /// On the working clock.
    agent_started: Duration,
}

impl Engine {
    pub fn start(mut launch: Launch, features: AgentFeatures, prices: Prices, now: Now) -> (Self, Output) {
        launch.budget.task.goal = launch.budget.task.goal.as_deref().map(masked);
        let mut engine = Self::around(State::new(launch.clone(), now.wall), features, prices, now);
        engine.record(Record::RunStarted(Box::new(launch)));
        engine.warn_of_what_is_hidden();
        let output = std::mem::take(&mut engine.output);
        (engine, output)
    }

    fn around(state: State, features: AgentFeatures, prices: Prices, now: Now) -> Self {
        let worked = state.total(Counter::Time);
        Self {
            state,
            features,
            now,
            worked: Duration::from_millis(worked),
            journaled_work: worked,
            output: Output::default(),
            threads: BTreeMap::new(),
            waiting: Vec::new(),
            running: Vec::new(),
            announced: Recent::default(),
            known: Seen::default(),
            hooks: observe::Hooks::Unheard,
            jobs: Jobs::None,
            is_asking_permission: false,
            is_suspended: false,
            due: Vec::new(),
            pausing: None,
            held: None,
            cleared_call: None,
            next_task: None,
            is_taken_over: false,
            stop: None,
            prices,
            model: String::new(),
            repetition: repetition::Repetition::default(),
            watch: signals::Watch::new(),
            sight: blindness::Sight::default(),
            attribution: changes::Attribution::default(),
            losses: losses::Losses::default(),
            failures_seen: Seen::default(),
            verification: verify::Verification::Idle,
            exit: None,
            down: None,
            may_lack_conversation: false,
            parting_note: None,
            steering_since: None,
            logged_session: None,
            has_hung: false,
            agent_started: Duration::ZERO,
        }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn into_state(self) -> State {
        self.state
    }

    /// Journals a fact that needs no judging.
    pub fn note(&mut self, record: Record) -> Output {
        self.record(record);
        std::mem::take(&mut self.output)
    }

    pub fn decide(&mut self, now: Now, input: Input) -> Output {
        self.decide_all(now, [input])
    }

    /// Takes inputs that arrived together, and judges only once it has heard them all.
    pub fn decide_all(&mut self, now: Now, inputs: impl IntoIterator<Item = Input>) -> Output {
        self.advance(now);
        inputs.into_iter().for_each(|input| self.take(input));
        self.settle()
    }

    fn take(&mut self, input: Input) {
        if matches!(
            input,
            Input::Hook { .. } | Input::Observed(_) | Input::TreeChanged(_) | Input::SignOfLife { .. }
        ) {
            self.note_sign_of_life();
        }
        match input {
            Input::Hook { id, thread, point } => self.receive_hook(id, thread, point),
            Input::Jobs(jobs) => self.hear_jobs(jobs),
            Input::HookClosed(id) => self.forget_hook(id),
            Input::Observed(observation) => self.observe(observation),
            Input::TreeChanged(snapshot) => self.attribute(snapshot),
            Input::FolderAdded(folder) => self.record(Record::FolderAdded(folder)),
            Input::Held => self.open_pause(),
            Input::Suspended(is_suspended) => self.is_suspended = is_suspended,
            Input::Warning { kind, message } => self.warn(kind, message),
            Input::PauseRequested => self.pause_by_request(),
            Input::StopRequested(stop) => self.stop_by_request(stop),
            Input::AgentExited(exit) => self.take_exit(exit),
            Input::Verified { output, exit_code } => self.take_verification(&output, exit_code),
            Input::HeadMoved(commit) => {
                let by_agent = self.writing_calls().any(Call::may_write_anywhere);
                self.record(Record::HeadMoved { commit, by_agent });
            }
            Input::Overtaken => self.overtake(),
            Input::SignOfLife { is_strong } => self.note_pulse(is_strong),
            Input::HoldLost(why) => self.lose_hold(&why),
        }
    }

    pub fn is_asking_permission(&self) -> bool {
        self.is_asking_permission
    }

    /// The calls that may write files now, and those that will once their hooks are answered.
    pub fn open_calls(&self) -> impl Iterator<Item = &Call> {
        let waiting = self.waiting.iter().filter_map(|waiting| match &waiting.point {
            HookPoint::BeforeCall(call) => Some(&**call),
            _ => None,
        });
        self.writing_calls().chain(waiting)
    }

    pub fn has_jobs(&self) -> bool {
        self.jobs != Jobs::None
    }

    /// Whether a hook waits for something that the log is about to say.
    pub fn is_waiting_for_log(&self) -> bool {
        self.held.is_none() && self.waiting.iter().any(|waiting| self.awaits_log(waiting))
    }

    fn advance(&mut self, now: Now) {
        let passed = now.steady.saturating_sub(self.now.steady);
        self.now = now;
        if self.state.is_working() && passed < SLEEP_GAP {
            self.worked += passed;
            self.state.advance_clock(self.worked_millis());
            if self.worked_millis() - self.journaled_work >= CLOCK_INTERVAL {
                self.record(Record::TimePassed);
            }
        }
    }

    fn worked_millis(&self) -> u64 {
        u64::try_from(self.worked.as_millis()).unwrap_or(u64::MAX)
    }

    /// Does all that the latest input has made possible.
    fn settle(&mut self) -> Output {
        if self.stop.is_none() && self.state.ending.is_none() {
            self.adopt_logged_session();
            self.apply_unattended_policy();
            self.start_when_due();
            self.watch_for_stall();
            self.answer_hooks();
            self.update_activity();
            if self.is_verifying() { self.cut_verification_short() } else { self.pause_between_hooks() }
        }
        std::mem::take(&mut self.output)
    }

    fn update_activity(&mut self) {
        // Until its first prompt is seen, a headless agent is taken to be at work.
        let is_starting = !self.state.launch.interactive && self.down.is_none() && self.threads.is_empty();
        let activity = if self.is_suspended {
            Activity::Suspended
        } else if self.is_asking_permission {
            Activity::AskingPermission
        } else if is_starting || self.is_verifying() || self.threads.values().any(|thread| thread.is_busy) {
            Activity::Working
        } else {
            Activity::Idle
        };
        if activity != self.state.activity {
            self.record(Record::ActivityChanged { activity });
        }
    }

    fn save_checkpoint(&mut self) {
        self.record(Record::CheckpointSaved { checkpoint: fill_checkpoint(&self.state, None, None) });
    }

    fn warn(&mut self, kind: WarningKind, message: String) {
        let message = redact_and_clip(&message, MESSAGE_BYTES);
        if !self.state.warnings.iter().any(|warning| warning.message == message) {
            self.record(Record::Warned { kind, message });
        }
    }

    fn record(&mut self, record: Record) {
        self.journaled_work = self.worked_millis();
        let entry = Entry { at: self.now.wall, worked: self.journaled_work, record };
        self.state.apply(&entry);
        match (self.output.entries.last_mut().map(|last| &mut last.record), &entry.record) {
            // A flood in the agent's log must not become one in the journal.
            (Some(Record::LinesSkipped { count }), Record::LinesSkipped { count: more }) => *count += more,
            _ => self.output.entries.push(entry),
        }
    }

    fn act(&mut self, effect: Effect) {
        self.output.effects.push(effect);
    }

    fn since(&self, moment: Duration) -> Duration {
        self.now.steady.saturating_sub(moment)
    }
}
