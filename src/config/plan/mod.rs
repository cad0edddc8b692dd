//! A plan file: tasks, what each needs, and how each is run and checked.

mod json;
mod needs;
mod read;
mod runner;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::read::{Machine, PlanReader, Rejection};
pub use self::runner::{DEFAULT_TIMEOUT, Machines, RunnerKind};
use crate::facts::{Budget, Limits};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub goal: String,
    pub parallel: usize,
    pub branch: Option<String>,
    /// A command to run in each new worktree.
    pub setup: Option<String>,
    /// Commands to run after every merge, in addition to the task's own `verify`.
    pub verify: Vec<String>,
    /// The time limit for one command of `setup` or `verify`.
    pub timeout: Duration,
    pub ceiling: Limits,
    /// `None` if the agents work on this machine.
    pub machines: Option<Machines>,
    pub tasks: Vec<Task>,
    /// Every budget that a task names, as it was when the plan was read.
    pub budgets: BTreeMap<String, Budget>,
}

/// A task, with the plan's defaults filled in.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: String,
    /// The subject of the task's commit.
    pub title: Option<String>,
    pub prompt: String,
    pub needs: Vec<String>,
    pub agent: Vec<String>,
    /// Empty for the budget that any run would get.
    pub budget: String,
    pub verify: Vec<String>,
    pub attempts: u32,
    pub optional: bool,
    pub fallback_prompt: Option<String>,
    pub estimate: Option<Duration>,
    /// Empty for no review.
    pub reviewer: Vec<String>,
    pub review_budget: String,
    /// Empty for the task's own agent.
    pub resolver: Vec<String>,
    pub resolve_budget: Option<String>,
}

/// Whether a program is named by a relative path. Such a program is in a task's worktree, which does not exist yet.
pub fn is_in_worktree(program: &str) -> bool {
    program.contains('/') && !program.starts_with('/')
}
