//! What the engine hears, and what it asks for in return.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::Override;
use crate::journal::{
    Call, CallId, Conversation, Decision, Entry, FieldName, Rollback, Sorted, ThreadId, Usage,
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

/// What an agent's hooks can do, which decides how a note reaches it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Abilities {
    /// The hook before a model request can add text to it, or end the turn.
    pub barrier_speaks: bool,
    /// A call held for longer than this may never tell the model why it was refused.
    pub refusal_lost_after: Option<Duration>,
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
    PermissionAsked,
    PermissionAnswered,
    Unreadable,
}

/// What the agent's commands have left running.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Jobs {
    None,
    /// Alive, but they have not run lately, so they wrote nothing.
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
    SignOfLife,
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
    pub fn because(message: impl Into<String>) -> Self {
        Self { exit_code: 124, message: message.into() }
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
    /// Freeze the agent if asked to, read the log and the whole tree, then send `Input::Held`.
    Hold {
        freeze: bool,
    },
    Thaw,
    /// Press Esc in the agent's terminal.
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
}

/// The entries are written first; then the effects are carried out, in order.
#[derive(Debug, Default)]
pub struct Output {
    pub entries: Vec<Entry>,
    pub effects: Vec<Effect>,
}
