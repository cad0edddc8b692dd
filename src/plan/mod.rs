//! Plans: a scheduler above ordinary runs, with a journal of its own. The engine knows nothing of graphs.
//!
//! `scheduler` starts a thread for each task that is ready. `task` takes a task from its worktree to the
//! plan's branch, and journals each stage, so that a resume can continue there. `runner` starts every run.

mod clean_checkout;
mod commands;
pub mod commit_message;
pub mod draft;
mod graph;
mod prompt;
mod queue;
mod record;
pub mod remote;
pub mod report;
mod repository;
mod requests;
mod runner;
pub mod scheduler;
mod shared;
mod state;
mod stored;
mod task;
#[cfg(test)]
mod tests;
mod totals;
mod worktree;

pub use self::graph::Graph;
pub use self::prompt::has_placeholder;
pub use self::record::{BudgetOptions, Entry, Outline, PlanRecord, PlanStart, Stage, TaskEvent};
pub use self::repository::Repository;
pub use self::requests::PlanRequest;
pub use self::runner::interrupt;
pub use self::state::{PlanState, Progress, TaskStanding, TaskStatus};
pub use self::stored::{PlanDir, StoredPlan};
pub use self::task::{clean_up, uncollected_runs};
