//! Plans: a scheduler above ordinary runs, with a journal of its own. The engine knows nothing of graphs.
//!
//! `scheduler` starts a thread for each task that is ready. `task` takes one from its worktree to the plan's
//! branch, and journals each stage, so that a resume goes on from there. `runner` is the one place where a run starts.

mod clean_checkout;
pub mod draft;
mod graph;
mod prompt;
mod record;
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
mod worktree;

pub use self::graph::Graph;
pub use self::prompt::has_placeholder;
pub use self::record::{Choice, Entry, Event, Outline, Record, Stage, Start};
pub use self::repository::Repository;
pub use self::requests::Request;
pub use self::runner::interrupt;
pub use self::state::{PlanState, Progress, Status, TaskStanding};
pub use self::stored::{PlanDir, StoredPlan};
pub use self::task::clean_up;
