//! The records of a journal. Verdicts are stored as well as facts, so better rules never change an old run.
//!
//! Every time is in milliseconds, and every cost in millionths of a dollar.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{
    Amounts, Budget, Call, CallId, Cause, Change, Check, Checkpoint, Correction, Counter, Decided, Failure,
    Intent, LedgerPosition, Limits, Pause, Reason, Restart, Resumption, ReturnedLoan, Rollback, ThreadId,
    TreeId, UsageLimit, Wait, Waste, Weakening, WindowUse, is_default,
};
use crate::facts::{ExitCode, WarningKind};
use crate::text::Message;

/// The format version, in the first record of each journal, a run's or a plan's.
///
/// Readers skip new types of record and new fields. Anything else needs a new version, even a new value
/// of an enum, since an older reader would treat that line as damaged.
///
/// Format 2 adds manifests, changes outside the root, counters, prompts within a task, and messages that
/// can be translated. A journal of format 1 reads as one without those.
pub const FORMAT: u32 = 2;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Milliseconds since the Unix epoch.
    pub at: u64,
    /// The milliseconds that the agent had worked by then.
    pub worked: u64,
    #[serde(flatten)]
    pub record: Record,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Record {
    RunStarted(Box<Launch>),
    /// The agent's main thread works in this checkout from here on.
    TreeOpened {
        #[serde(with = "crate::text::path_text")]
        root: PathBuf,
        branch: Option<String>,
        tree: TreeId,
        #[serde(default, skip_serializing_if = "is_default")]
        manifest: Option<TreeId>,
    },
    FolderAdded(Folder),
    SessionStarted {
        session: String,
    },
    EnforcementChanged {
        enforcement: Enforcement,
    },
    /// The agent's log was found, or one of its hooks has run, so these counters have a source.
    CountersFound {
        counters: Vec<Counter>,
    },
    /// What an attached agent had done before we attached. This work is not counted.
    HistoryFound {
        summary: Message,
        latest_calls: Vec<String>,
    },
    /// A task begins with this prompt, and the limits start again.
    TaskStarted {
        prompt: String,
    },
    /// A later prompt of the person's. The limits start again, and the task goes on.
    Prompted {
        prompt: String,
        intent: Intent,
    },
    /// The agent has begun to work on the person's latest request. That request is a new task, from its prompt on.
    RequestTaken,
    /// A person has begun a new task. Without a goal, their next request gives the goal.
    TaskOpened {
        goal: Option<String>,
    },
    GoalRenamed {
        goal: String,
    },
    ActivityChanged {
        activity: Activity,
    },
    CallAdmitted {
        call: Box<Call>,
        /// How many steps the call adds.
        steps: u64,
    },
    CallRefused {
        call: Box<Call>,
    },
    /// An admitted call was refused by the person or by their own rules. So its charge is taken back.
    CallDeclined {
        call_id: CallId,
        #[serde(default, skip_serializing_if = "is_default")]
        thread: ThreadId,
        refund: Amounts,
    },
    CallFinished {
        call_id: CallId,
        succeeded: Option<bool>,
        #[serde(default, skip_serializing_if = "is_default")]
        exit_code: Option<i32>,
        #[serde(default, skip_serializing_if = "is_default")]
        output: String,
    },
    /// A call's output has shown that the call was a test round, which its command did not show.
    TestRoundSeen {
        call_id: CallId,
    },
    CheckPassed {
        call_id: CallId,
        check: Check,
        tests: Option<u32>,
        /// The hypotheses whose failures this pass shows to be gone.
        #[serde(default, skip_serializing_if = "is_default")]
        solves: Vec<u32>,
        /// Whether something was learned.
        #[serde(rename = "is_news")]
        is_new_evidence: bool,
    },
    CheckFailed {
        call_id: CallId,
        check: Check,
        failure: Failure,
        #[serde(flatten)]
        position: LedgerPosition,
        #[serde(rename = "is_news")]
        is_new_evidence: bool,
    },
    CallWasted {
        call_id: CallId,
        waste: Waste,
    },
    TestWeakened(Weakening),
    /// A person has corrected the ledger.
    Corrected {
        hypothesis: u32,
        correction: Correction,
    },
    /// We have started a command ourselves.
    VerificationStarted {
        command: String,
        /// The command is a test whose result was stale, and not `done_when`.
        #[serde(default, skip_serializing_if = "is_default")]
        is_recheck: bool,
    },
    VerificationFinished {
        has_passed: bool,
        output: String,
    },
    /// The agent was told that it has not finished.
    HandedBack,
    TreeChanged {
        tree: TreeId,
        #[serde(default, skip_serializing_if = "is_default")]
        manifest: Option<TreeId>,
        author: Author,
        changes: Vec<Change>,
        #[serde(default, skip_serializing_if = "is_default")]
        folders: Vec<Change>,
    },
    /// Evidence has arrived late that the agent made these changes.
    ChangesClaimed {
        /// Each path, with the restore point that follows its change.
        paths: Vec<(u64, String)>,
        /// The changes that had been attributed to the person, and so were not counted.
        #[serde(default, skip_serializing_if = "is_default")]
        uncounted: Vec<Change>,
    },
    /// A repository has lost something that only `supervise restore` brings back.
    RepositoryDamaged {
        /// The path of the repository's `.git`.
        repository: String,
        /// As in "the branch `old`".
        loss: Message,
        /// The last restore point that has what was lost.
        point: u64,
    },
    /// A response's usage so far. A later record for the same response replaces it.
    TokensUsed(Charge),
    /// The agent's own figure for the whole run, which replaces ours. It leaves out nested agents.
    CostReported {
        cost: u64,
    },
    QuotaSeen {
        windows: Vec<WindowUse>,
        /// This run's share of the weekly window's rise.
        #[serde(default, skip_serializing_if = "is_default")]
        charged: u64,
    },
    /// The agent reports no quota, so the limits on quota do nothing.
    QuotaUnknown,
    UsageLimitReached(UsageLimit),
    /// What the run's unanswered requests are expected to spend. Runs that share a cap leave room for it.
    Reserved {
        amounts: Amounts,
    },
    LoanReturned(ReturnedLoan),
    /// The run has a new loan, and goes on.
    LoanTaken,
    AgentSaid {
        text: String,
        #[serde(default, skip_serializing_if = "is_default")]
        theory: Option<String>,
        /// The sentence that claims that the tests pass.
        #[serde(default, skip_serializing_if = "is_default")]
        claim: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        issues: Vec<String>,
    },
    CheckpointSaved {
        checkpoint: Checkpoint,
    },
    /// A pause is due, and the agent is being asked for its self-report.
    #[serde(rename = "account_asked")]
    SelfReportRequested {
        reasons: Vec<Reason>,
    },
    Paused(Pause),
    /// The open pause will end by itself.
    WaitStarted(Wait),
    /// A person wants to decide again.
    WaitCancelled,
    /// The agent and its background jobs are frozen until the open pause ends.
    JobsFrozen,
    Decided(Decided),
    /// A stop has ended the agent's turn, and the run goes on with the next prompt.
    TurnStopped,
    /// The agent's service has ended the turn with an error.
    TurnFailed,
    /// The work is going well, so the default's limits on its size have grown to these.
    LimitsGrown {
        limits: Limits,
        message: Message,
    },
    /// A person has raised a daily cap for all runs, or a quota level for this run, until its reset.
    Raised {
        cause: Cause,
        to: u64,
        until: Option<u64>,
    },
    /// A resume has set these limits, which are in force from here on.
    LimitsChanged {
        limits: Limits,
        ceiling: Limits,
    },
    BudgetChanged {
        budget: Box<Budget>,
    },
    Warned {
        kind: WarningKind,
        message: Message,
    },
    LinesSkipped {
        count: u64,
    },
    /// Advances the clock while nothing else happens.
    TimePassed,
    HeadMoved {
        commit: Option<String>,
        by_agent: bool,
    },
    ToolSeen {
        name: String,
        version: String,
    },
    ContextChanged {
        is_full: bool,
    },
    RollbackStarted(Rollback),
    RollbackFinished,
    /// The agent has crashed or hung, and the retry ladder will start it again.
    AgentBroke {
        message: Message,
    },
    /// A call was refused because its side effect has already happened.
    RepeatRefused {
        command: String,
    },
    Resumed(Resumption),
    AgentRestarted(Restart),
    /// The run can go on from here, with `Resumed`.
    RunEnded(Ending),
    /// Written by a later version.
    #[serde(other)]
    Unknown,
}

impl Record {
    /// Whether the record makes a restore point. Restore points are numbered from 1, in the journal's order.
    pub fn is_restore_point(&self) -> bool {
        matches!(self, Self::TreeOpened { .. } | Self::TreeChanged { .. })
    }

    /// Whether the record must reach the disk before anything acts on it.
    pub fn must_be_durable(&self) -> bool {
        if let Self::CallAdmitted { call, .. } = self {
            return !call.side_effects.is_empty();
        }
        matches!(
            self,
            Self::RunStarted(_)
                | Self::TreeChanged { .. }
                | Self::Paused(_)
                | Self::WaitStarted(_)
                | Self::Decided(_)
                | Self::RollbackStarted(_)
                | Self::RollbackFinished
                | Self::Resumed(_)
                | Self::RunEnded(_)
        )
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub format: u32,
    /// The version of supervise that started the run.
    pub version: String,
    pub run: String,
    pub agent: String,
    pub command: Vec<String>,
    #[serde(with = "crate::text::path_text")]
    pub cwd: PathBuf,
    #[serde(with = "crate::text::path_text")]
    pub root: PathBuf,
    pub socket: PathBuf,
    /// Whether the agent has a prompt of its own, at which it waits for a person.
    pub interactive: bool,
    pub foreground: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_piped_input: bool,
    pub enforcement: Enforcement,
    #[serde(default, skip_serializing_if = "is_default")]
    pub attached: Option<Attached>,
    /// Set for one conversation of an agent that the person started without a dashboard of ours.
    #[serde(default, skip_serializing_if = "is_default")]
    pub driver: Option<Driver>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub part_of: Option<PartOf>,
    pub budget: Budget,
}

/// A folder beside the root whose files are counted and kept.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Folder {
    #[serde(with = "crate::text::path_text")]
    pub path: PathBuf,
    /// The folder is another checkout of the project, and not an extra folder that the agent was given.
    pub is_checkout: bool,
}

/// The plan and the task that a run belongs to. Such a run has no terminal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PartOf {
    /// `None` while the plan is being drafted.
    pub plan: Option<String>,
    pub task: String,
    /// The machine that runs the agent, if that is not the plan's own machine. The run's paths are on that machine.
    #[serde(default, skip_serializing_if = "is_default")]
    pub worker: Option<String>,
}

impl Launch {
    /// The machine that runs the agent, if a plan has sent the run to another machine.
    pub fn worker(&self) -> Option<&str> {
        self.part_of.as_ref()?.worker.as_deref()
    }
}

impl PartOf {
    /// `WORKER:TASK`. It is shown in place of the folder's name, which on a worker is only the run's id.
    pub fn place_on_worker(&self) -> Option<String> {
        self.worker.as_ref().map(|worker| format!("{worker}:{}", self.task))
    }
}

/// An agent that was already running when supervise started.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Attached {
    /// `None` if we only have the agent's log.
    pub pid: Option<i32>,
    /// Whether we can type into the agent's terminal, or reach its control socket.
    pub is_steerable: bool,
}

/// What gives an agent its prompts, and shows its answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Driver {
    /// A person, at the agent's own interface.
    Terminal,
    /// A script, which waits for the agent's exit.
    Script,
    /// A program that keeps the agent's process between turns, such as an editor.
    Client,
    /// A client whose messages pass through us, so that we can end a turn as the client would.
    RelayedClient,
    /// The same, in the Agent Client Protocol, in which we can also put a question to the person.
    Editor,
}

/// How the agent is held.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Enforcement {
    /// By its own hooks, between actions.
    Gate,
    /// By its own hooks, before each model request. No hook holds the calls of a response.
    Requests,
    /// By ending its turn through its control socket, after the fact.
    Interrupt,
    /// By stopping its processes, after the fact.
    Freeze,
    /// Not at all: we only count and alert.
    Watch,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    Working,
    Idle,
    AskingPermission,
    Suspended,
}

/// Who made a change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    /// There is evidence that the agent made the change.
    Agent,
    /// One of the agent's commands was running, and nothing else points at the agent.
    #[serde(rename = "command")]
    Doubtful,
    /// The person, or anyone else who is not this run's agent.
    Person,
    Rollback,
}

/// What one response has used so far.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Charge {
    #[serde(default, skip_serializing_if = "is_default")]
    pub thread: ThreadId,
    pub response: String,
    /// Empty if the agent has not named its model.
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: String,
    pub usage: Usage,
    /// `None` only in format 1, for a model with no price.
    pub cost: Option<u64>,
    /// The model has no price, so the cost is an upper estimate.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_estimate: bool,
    /// The usage of several responses together.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_sum: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// All input, cached included.
    pub input: u64,
    pub cached: u64,
    /// The input that was written to the cache for five minutes, and for an hour. Both cost more.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_written: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_written_long: u64,
    pub output: u64,
}

impl Usage {
    /// What the `tokens` counter counts.
    pub fn charged(self) -> u64 {
        self.input.saturating_sub(self.cached).saturating_add(self.output)
    }

    pub fn combine(self, other: Self, each: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            input: each(self.input, other.input),
            cached: each(self.cached, other.cached),
            cache_written: each(self.cache_written, other.cache_written),
            cache_written_long: each(self.cache_written_long, other.cache_written_long),
            output: each(self.output, other.output),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Done,
    /// Done, and `done_when` passed.
    Verified,
    Unverified,
    Failed,
    Stopped,
    /// An attached agent has exited, and we cannot see with what result.
    Exited,
    /// An attached agent was left to go on by itself.
    Released,
}

impl Outcome {
    pub fn label(self) -> Message {
        match self {
            Self::Done => msg!("done"),
            Self::Verified => msg!("verified"),
            Self::Unverified => msg!("unverified"),
            Self::Failed => msg!("failed"),
            Self::Stopped => msg!("stopped"),
            Self::Exited => msg!("exited"),
            Self::Released => msg!("released"),
        }
    }

    pub fn key(self) -> &'static str {
        self.into()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub outcome: Outcome,
    pub exit_code: ExitCode,
    /// Why the run ended, as a sentence.
    pub message: Message,
    /// What an agent that exited by itself left running.
    #[serde(default, skip_serializing_if = "is_default")]
    pub left_running: Vec<String>,
    /// The end of the agent's screen.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_output: String,
}
