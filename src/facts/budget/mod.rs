//! A budget with its `extends` and overrides resolved.
//!
//! Each run's journal stores its budget for ever: never rename a field, and give a new one a default that means
//! "as before".

mod counter;
mod globs;
pub mod patterns;
mod signal;

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::counter::{Amounts, Counter, Limits, MICROS_PER_DOLLAR, Needs, Unit};
pub use self::globs::{Globs, ScopePath};
pub use self::patterns::Patterns;
pub use self::signal::{Response, Signal, Signals};
use super::QuotaLevels;

/// Everything that decides when a run pauses.
///
/// The default value limits nothing; it is not the preset `default`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Budget {
    /// The name by which the budget was chosen, or its file's name.
    pub name: String,
    /// One line, possibly empty.
    pub description: String,
    pub task: Task,
    /// For one task.
    pub limits: Limits,
    /// The limits that come from the preset `default`, and that no person has set.
    pub default_limits: BTreeSet<Counter>,
    pub progress: Progress,
    /// For the whole run.
    pub ceiling: Limits,
    /// For all of the person's runs in one local day.
    pub daily: Limits,
    pub quota: QuotaLevels,
    pub scope: Scope,
    pub checkpoint: CheckpointPolicy,
    pub signals: Signals,
    pub commands: Commands,
    pub unattended: Unattended,
    pub recovery: Recovery,
}

/// What the agent is meant to achieve.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Task {
    /// With `None`, the first prompt is the goal.
    pub goal: Option<String>,
    /// The shell command that proves the goal reached.
    pub done_when: Option<String>,
}

/// How the default's limits on the size of a task follow its progress.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// How many times its first value a limit may become. With 0 or 1, no limit grows.
    pub grow_up_to: u64,
    /// A limit grows only if a check has improved within this many steps.
    pub within_steps: u64,
}

/// Where the agent may write.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scope {
    /// A write elsewhere is drift. `None` allows anywhere, and an empty list nowhere.
    pub allow: Option<Globs>,
    /// A write here pauses.
    pub confirm: Globs,
    /// These paths do not count as files.
    pub ignore: Globs,
}

/// When checkpoints are taken, and what they ask for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CheckpointPolicy {
    /// Steps between routine checkpoints; never zero.
    pub every: Option<u64>,
    /// Whether a routine checkpoint opens the form.
    pub pause: bool,
    /// Whether the agent is asked for its self-report. `None` asks only when a form will open.
    pub ask_agent: Option<bool>,
    /// Whether continuing needs a reason.
    pub require_reason: bool,
}

/// Shell commands with a special meaning.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Commands {
    /// Test runners, beyond the known ones.
    pub test: Patterns,
    /// The run pauses before these.
    pub confirm: Patterns,
    /// Side effects that are not repeated after a break.
    pub once: Patterns,
}

/// What happens at a pause that nobody answers.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Unattended {
    /// `None` waits around an interactive agent, and otherwise stops.
    pub action: Option<UnattendedAction>,
    /// Automatic continues, each only after new evidence.
    pub extensions: u32,
    /// How long an open form waits for a person. `None` is for ever.
    pub after: Option<Duration>,
    pub at_usage_limit: AtUsageLimit,
}

/// What a run does by itself when the account's quota stops it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AtUsageLimit {
    #[default]
    Stop,
    /// Wait for the reset, then go on.
    Wait,
}

/// The decision that is made in a person's absence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UnattendedAction {
    Stop,
    /// Hold the run until a decision arrives.
    Wait,
    /// Replan once, then stop.
    Replan,
}

/// The retry ladder, for a headless agent that crashes or hangs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Recovery {
    /// How often the agent's conversation is resumed before a new one is tried. With 0, there is no ladder.
    pub resumes: u32,
    /// The first wait, which doubles with each attempt.
    pub backoff: Duration,
    /// The command for the last attempt, if not empty.
    pub fallback: Vec<String>,
}
