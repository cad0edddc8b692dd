//! What the engine hears, and what it asks for in return.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::{Counter, Override};
use crate::journal::{
    Call, CallId, Conversation, Decision, Entry, FieldName, Folder, Rollback, Sorted, ThreadId, Usage,
};
use crate::workspace::Snapshot;

/// The time, as the host read it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Now {
    /// Milliseconds since the Unix epoch.
    pub wall: u64,
    /// A clock that never jumps back.
    pub steady: Duration,
}

/// What an agent lets us see and do.
#[derive(Debug, Clone, Copy, Default)]
pub struct Abilities {
    /// The hook before a model request can add text to it.
    pub barrier_speaks: bool,
    pub hooks_end_turns: bool,
    /// None of a response's calls starts before the hooks of all of them are answered.
    pub starts_calls_together: bool,
    /// A response's usage is told only after its calls have run, so no call waits for it.
    pub usage_follows_calls: bool,
    /// It can be started again with a prompt of ours.
    pub converses: bool,
    pub hides_calls: bool,
    pub hides_results: bool,
    pub hides_tokens: bool,
    /// A call held for longer than this may never tell the model why it was refused.
    pub refusal_lost_after: Option<Duration>,
}

impl Abilities {
    /// Whether this counter can be counted.
    pub fn shows(self, counter: Counter) -> bool {
        match counter {
            Counter::Files | Counter::Time => true,
            Counter::Steps | Counter::ToolCalls => !self.hides_calls,
            Counter::Retries | Counter::TestRounds => !self.hides_calls && !self.hides_results,
            Counter::Tokens | Counter::Cost => !self.hides_tokens,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct HookId(pub u64);

/// A place where the agent waits for our reply.
#[derive(Debug, Clone, PartialEq)]
pub enum Point {
    Prompt(Prompt),
    BeforeCall(Box<Call>),
    /// Before a model request.
    Barrier,
    TurnEnd {
        message: String,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Prompt {
    pub text: String,
    /// False for the agent's own notifications.
    pub from_person: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct CallResult {
    pub id: CallId,
    pub output: String,
    pub exit_code: Option<i32>,
    pub succeeded: Option<bool>,
    pub finality: Finality,
}

impl CallResult {
    /// A final result with no exit code.
    pub fn of(id: CallId, output: String, succeeded: Option<bool>) -> Self {
        Self { id, output, exit_code: None, succeeded, finality: Finality::Final }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Finality {
    Final,
    /// The log is about to say more, such as the exit code.
    Provisional,
    /// The call returned, and its command runs on.
    Backgrounded,
    /// It stands in for a result that never came, and is otherwise ignored.
    Substitute,
    /// Cut short from outside, so it is no evidence.
    Interrupted,
}

/// What one response has used so far.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Spending {
    pub thread: ThreadId,
    pub response: String,
    /// Empty if the log does not say.
    pub model: String,
    pub usage: Usage,
    /// In millionths of a dollar, if the log says.
    pub cost: Option<u64>,
    /// It adds up several responses, so it says nothing of the context's size.
    pub is_sum: bool,
}

/// Something that happened, told by a hook or by the log. Hearing it twice is harmless.
#[derive(Debug, Clone, PartialEq)]
pub enum Observation {
    /// The handshake: our hooks are running.
    SessionStarted(String),
    /// The log has named its session, which says nothing of hooks.
    SessionLogged(String),
    LogFound,
    Prompt(Prompt),
    Call(Box<Call>),
    Result(CallResult),
    Usage(Spending),
    /// The model that the next requests will go to.
    Model(String),
    /// How many tokens the main thread's context can hold.
    ContextWindow(u64),
    /// What the log says that the whole run has cost, in millionths of a dollar.
    TotalCost(u64),
    Said {
        thread: ThreadId,
        text: String,
    },
    /// For one thread, or with `None` for all.
    TurnEnded(Option<ThreadId>),
    /// A person has cut the turn short, and the agent has left its hooks waiting.
    Interrupted,
    PermissionAsked,
    PermissionAnswered,
    Unreadable,
}

/// What the agent's commands have left running.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Jobs {
    None,
    /// Alive, but they are servers, or have not run lately.
    Quiet,
    Active,
}

#[derive(Debug, Clone)]
pub enum Input {
    /// It precedes the snapshot that it explains.
    Jobs(Jobs),
    Hook {
        id: HookId,
        thread: ThreadId,
        point: Point,
    },
    /// The agent killed a hook that was waiting.
    HookClosed(HookId),
    Observed(Observation),
    TreeChanged(Snapshot),
    FolderAdded(Folder),
    /// `Effect::Hold` is done, and the log and the tree have been read since.
    Held,
    /// The agent was stopped by Ctrl-Z, or has been continued.
    Suspended(bool),
    Warning {
        kind: &'static str,
        message: String,
    },
    PauseRequested,
    StopRequested(Stop),
    AgentExited(Exit),
    /// `Effect::Verify` is done, and the tree has been read since. Without an exit code, it was killed.
    Verified {
        output: String,
        exit_code: Option<i32>,
    },
    /// A log has gone on to its next call, so any command without a result is running unwatched.
    Overtaken,
    /// An agent whose events we cannot see has been using the processor.
    SignOfLife {
        /// More than an idle interface does.
        is_strong: bool,
    },
    /// The hold on an attached agent has failed, for this reason.
    HoldLost(String),
    HeadMoved(Option<String>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Start {
    /// The one that is wanted. The agent's own may not be there to be had.
    pub conversation: Conversation,
    /// With the budget's fallback command.
    pub is_fallback: bool,
    /// What it is told first.
    pub note: Option<String>,
}

/// How the agent ended.
#[derive(Debug, Clone, Default)]
pub struct Exit {
    pub code: u8,
    /// An attached agent has outlived the run.
    pub lives_on: bool,
    pub left_running: Vec<String>,
    pub last_output: String,
}

/// Why a run is being ended from outside.
#[derive(Debug, Clone, PartialEq)]
pub struct Stop {
    pub exit_code: u8,
    pub message: String,
}

impl Stop {
    const DECIDED: u8 = 124;

    pub fn because(message: impl Into<String>) -> Self {
        Self { exit_code: Self::DECIDED, message: message.into() }
    }

    /// We cannot go on ourselves.
    pub fn for_failure(message: impl Into<String>) -> Self {
        Self { exit_code: 125, message: message.into() }
    }

    pub fn for_signal(signal: i32) -> Self {
        let name = signal_hook::low_level::signal_name(signal).unwrap_or("a signal");
        Self { exit_code: 128_u8.saturating_add(signal as u8), message: format!("supervise got {name}.") }
    }

    pub fn release() -> Self {
        Self { exit_code: 0, message: "A person took the budget off the agent.".to_owned() }
    }

    /// Whether it is about the agent. A signal to us, or a failure of ours, is not.
    pub fn is_decision(&self) -> bool {
        self.exit_code == Self::DECIDED
    }
}

/// A person's answer to a pause.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Answer {
    pub pause: u32,
    pub decision: Decision,
    /// The reason to continue, or the note of a replan.
    pub text: String,
    pub edits: BTreeMap<FieldName, String>,
    pub sorted: Vec<Sorted>,
    /// What the host restores before the engine takes the answer.
    pub rollback: Option<Rollback>,
    pub overrides: Vec<Override>,
}

impl Answer {
    pub fn new(pause: u32, decision: Decision, text: impl Into<String>) -> Self {
        Self {
            pause,
            decision,
            text: text.into(),
            edits: BTreeMap::new(),
            sorted: Vec::new(),
            rollback: None,
            overrides: Vec::new(),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Reply {
    /// No opinion, so the agent's own permission rules apply.
    Pass,
    /// Pass, and tell the model this.
    Inform(String),
    Refuse(String),
    /// Do not end the turn: go on with this.
    GoOn(String),
    EndTurn,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    Reply(HookId, Reply),
    /// Freeze or interrupt the agent if asked to, read the log and the whole tree, then send `Input::Held`.
    Hold {
        freeze: bool,
    },
    Thaw,
    /// End the agent's turn, as a person would.
    Interrupt,
    /// Submit this at the agent's prompt.
    Submit(String),
    /// Run this shell command, then send `Input::Verified`.
    Verify(String),
    CancelVerification,
    /// Start the agent again, then call `Engine::restart`.
    Start(Start),
    /// End the commands that the agent is running, and not the agent.
    EndCommands,
    /// End the agent and all that it started, then send `Input::AgentExited`.
    Terminate,
    /// Let an attached agent go on by itself, then send `Input::AgentExited`.
    Release,
}

/// The entries are written first; then the effects are carried out, in order.
#[derive(Debug, Default)]
pub struct Output {
    pub entries: Vec<Entry>,
    pub effects: Vec<Effect>,
}
