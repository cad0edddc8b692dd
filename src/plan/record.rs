//! The records of a plan's journal. Each run has a journal of its own.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::config::Override;
use crate::config::plan::{Plan, Task};
use crate::facts::{Counter, ExitCode, Limits, Outcome};
use crate::state::{State, StoredRun};
use crate::text::{excerpt, short_hash};

const SUMMARY_CHARS: usize = 200;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Milliseconds since the Unix epoch.
    pub at: u64,
    #[serde(flatten)]
    pub record: PlanRecord,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum PlanRecord {
    PlanStarted(PlanStart),
    /// A scheduler has started on the plan's current file. Unfinished tasks get fresh attempts.
    Scheduled {
        #[serde(with = "crate::text::path_text")]
        file: PathBuf,
        goal: String,
        ceiling: Limits,
        tasks: Vec<Outline>,
        #[serde(flatten)]
        choice: BudgetOptions,
    },
    Task {
        task: String,
        #[serde(flatten)]
        event: TaskEvent,
    },
    PlanEnded(PlanEnding),
    /// Written by a later version.
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PlanStart {
    pub format: u32,
    pub plan: String,
    #[serde(with = "crate::text::path_text")]
    pub root: PathBuf,
    /// The commit that the plan's branch starts from.
    pub base: String,
    pub branch: String,
}

/// The `--budget` and `--set` of the command line. They also apply to later resumes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct BudgetOptions {
    pub budget: Option<String>,
    pub overrides: Vec<Override>,
}

/// What reports need to know about a task. Its commands are not journaled, since they may hold secrets.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    pub id: String,
    pub summary: String,
    pub needs: Vec<String>,
    pub optional: bool,
    pub attempts: u32,
    /// In milliseconds.
    pub estimate: Option<u64>,
    /// Changes when the task's prompt or agent changes.
    pub fingerprint: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum TaskEvent {
    Entered {
        stage: Stage,
    },
    Prepared {
        /// Files that the setup command made and git does not ignore. They are never committed.
        #[serde(rename = "strays")]
        untracked_setup_files: Vec<String>,
        /// The setup command has not run in the worktree, because the agent works on another machine.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_for_worker: bool,
    },
    RunStarted {
        run: String,
    },
    /// The open run goes to this worker.
    Placed {
        worker: String,
    },
    /// What the task waits for, or what has happened to its worker.
    Reported {
        news: String,
    },
    /// The worker of the open run has been out of contact for too long. The run stays open.
    Overdue {
        question: String,
    },
    /// A checkout stays on a worker, because it has the only copy of a file.
    LeftOnWorker {
        checkout: String,
    },
    RunEnded {
        run: String,
        spent: Spent,
        #[serde(default, skip_serializing_if = "UsageDetails::is_empty")]
        usage: UsageDetails,
    },
    /// The task's agent has finished, with this last message.
    Worked {
        message: String,
    },
    AttemptFailed {
        feedback: String,
    },
    /// Work that is not to be merged stays on this branch.
    SetAside {
        branch: String,
    },
    FellBack,
    /// The worktree returns to this commit after the review.
    Submitted {
        commit: String,
    },
    Objected {
        objection: String,
    },
    Conflicted(Conflict),
    Asked {
        question: String,
    },
    /// A person has accepted the work as it is in the worktree.
    Accepted,
    SentBack {
        note: String,
    },
    Merged {
        commit: String,
        files: Vec<String>,
    },
    Failed {
        reason: String,
    },
    Cleaned,
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    #[default]
    Prepare,
    Work,
    Verify,
    Review,
    /// The author answers the review.
    Answer,
    Merge,
    Resolve,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Conflict {
    /// The commit that is being merged in.
    pub with: String,
    pub files: Vec<String>,
    /// The conflicting files in which git could not put conflict markers.
    pub unmarked: Vec<String>,
    /// The merged tasks that changed the same files.
    #[serde(rename = "rivals")]
    pub other_tasks: Vec<String>,
}

/// A run's totals. A counter that the run cannot count is absent.
pub type Spent = BTreeMap<Counter, u64>;

/// What reports show beside a run's tokens and cost.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct UsageDetails {
    /// All input, cached included.
    pub input: u64,
    pub is_cost_estimated: bool,
}

impl UsageDetails {
    pub fn of(run: &State) -> Self {
        Self { input: run.spending.usage.input, is_cost_estimated: run.spending.is_cost_estimated }
    }

    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PlanEnding {
    pub outcome: Outcome,
    pub exit_code: ExitCode,
    pub message: String,
}

pub fn spent_by(run: &State) -> Spent {
    let known = Counter::ALL.into_iter().filter(|counter| run.knows(*counter));
    known.map(|counter| (counter, run.total(counter))).collect()
}

pub fn summary_of(text: &str) -> String {
    excerpt(text, SUMMARY_CHARS)
}

impl TaskEvent {
    pub fn end_of(run: &StoredRun) -> Self {
        Self::RunEnded {
            run: run.dir.id.clone(),
            spent: spent_by(&run.state),
            usage: UsageDetails::of(&run.state),
        }
    }
}

impl Outline {
    pub fn all_in(plan: &Plan) -> Vec<Self> {
        let outline = |task: &Task| Self {
            id: task.id.clone(),
            summary: summary_of(&task.prompt),
            needs: task.needs.clone(),
            optional: task.optional,
            attempts: task.attempts,
            estimate: task.estimate.map(|estimate| estimate.as_millis() as u64),
            fingerprint: short_hash([&task.prompt].into_iter().chain(&task.agent).map(String::as_str)),
        };
        plan.tasks.iter().map(outline).collect()
    }
}

impl Stage {
    /// The role of this stage's agent. Unlike `label`, the role is still true after the run has ended.
    pub fn role(self) -> &'static str {
        match self {
            Self::Review => tr!("reviewer"),
            Self::Resolve => tr!("resolver"),
            Self::Prepare | Self::Work | Self::Verify | Self::Answer | Self::Merge => tr!("author"),
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Prepare => tr!("preparing"),
            Self::Work => tr!("working"),
            Self::Verify => tr!("verifying"),
            Self::Review => tr!("in review"),
            Self::Answer => tr!("answering"),
            Self::Merge => tr!("merging"),
            Self::Resolve => tr!("resolving"),
        }
    }
}
