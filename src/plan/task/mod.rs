//! Takes one task from a new worktree to the plan's branch. Each stage ends with an event that sets the next stage.

mod commits;
mod merging;
mod remote;
mod review;
mod runs;
mod work;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use anyhow::{Context, Result, anyhow};

use super::clean_checkout::CleanCheckout;
use super::commands::Commands;
use super::shared::Shared;
use super::state::Progress;
use super::worktree::Worktree;
use super::{Stage, TaskEvent};
use crate::config::plan::Task;
use crate::text::{MESSAGE_BYTES, redact_and_clip};

pub use self::commits::clean_up;
pub use self::remote::{recall_abandoned, uncollected_runs};
pub use self::runs::run_failure;

/// The plan is being stopped, or the task waits for its worker. The task stays at its stage, to go on later.
#[derive(Debug, thiserror::Error)]
#[error("{}", tr!("the plan has halted"))]
struct Halted;

struct ActiveTask<'a> {
    shared: &'a Shared,
    task: &'a Task,
    /// The task's progress when the current stage began.
    progress: Progress,
    worktree: Worktree<'a>,
    clean_checkout: &'a CleanCheckout<'a>,
}

pub fn run_task(shared: &Shared, task: &Task) {
    let outcome = catch_unwind(AssertUnwindSafe(|| go_through_stages(shared, task)));
    let Err(error) = outcome.unwrap_or_else(|_| Err(anyhow!(tr!("supervise failed")))) else { return };
    let reason = redact_and_clip(&format!("{error:#}"), MESSAGE_BYTES);
    if !error.is::<Halted>()
        && let Err(error) = shared.record_of(&task.id, TaskEvent::Failed { reason })
    {
        shared.halt_for_error(&error);
    }
}

fn go_through_stages(shared: &Shared, task: &Task) -> Result<()> {
    let mut is_first = true;
    let clean_checkout = &CleanCheckout::of(&shared.repository, &shared.dir, &task.id);
    loop {
        let progress = shared.with_state(|state| state.of(&task.id).clone());
        let worktree = Worktree::of(&shared.repository, &shared.dir, &task.id, &progress);
        let mut active = ActiveTask { shared, task, progress, worktree, clean_checkout };
        active.check_for_halt()?;
        let event = match active.progress.stage {
            Stage::Prepare => active.prepare()?,
            _ if is_first && !active.worktree.exists() => active.prepare()?,
            Stage::Merge if is_first && let Some(merged) = active.earlier_landing()? => merged,
            Stage::Work if is_first && active.lacks_setup() => active.prepare()?,
            // A person may have changed the worktree meanwhile.
            Stage::Review | Stage::Merge if is_first && active.progress.open_run.is_none() => {
                TaskEvent::Entered { stage: Stage::Verify }
            }
            Stage::Work => active.work(is_first)?,
            Stage::Verify => active.verify()?,
            Stage::Review => active.review()?,
            Stage::Answer => active.answer()?,
            Stage::Merge => active.merge()?,
            Stage::Resolve => active.resolve()?,
        };
        let is_merged = matches!(event, TaskEvent::Merged { .. });
        shared.record_of(&task.id, event.clone())?;
        // A worktree that cannot be removed is kept, and the report lists it.
        let remove = |tip: String| active.worktree.remove_if_within(&tip);
        if is_merged && active.tip().and_then(remove).unwrap_or(false) {
            shared.record_of(&task.id, TaskEvent::Cleaned)?;
        }
        if matches!(event, TaskEvent::Merged { .. } | TaskEvent::Failed { .. } | TaskEvent::Asked { .. }) {
            return Ok(());
        }
        is_first = false;
    }
}

impl ActiveTask<'_> {
    fn check_for_halt(&self) -> Result<()> {
        if self.shared.halted().is_some() { Err(Halted.into()) } else { Ok(()) }
    }

    fn branch(&self) -> String {
        self.shared.with_state(|state| state.start.branch.clone())
    }

    fn tip(&self) -> Result<String> {
        let branch = self.branch();
        let tip = self.shared.repository.tip(&branch);
        tip.with_context(|| tr!("the plan's branch %{branch} has been deleted", branch))
    }

    /// A failed setup is not the agent's fault, so it does not count as an attempt.
    fn prepare(&mut self) -> Result<TaskEvent> {
        let tip = self.tip()?;
        if !self.worktree.exists() {
            self.worktree.create(&tip)?;
        } else if self.progress.untracked_setup_files.is_none() {
            // No agent has worked here yet, but a person may have fixed the setup.
            self.worktree.finish_checkout()?;
            self.merge_unless_conflict(&tip)?;
        }
        // A worker runs the set-up in its own checkout.
        let is_for_worker = self.shared.pool.is_some();
        if !is_for_worker && let Some(failure) = self.set_up(&self.worktree.folder)? {
            return Err(failed_setup(&failure));
        }
        self.worktree.mark_set_up()?;
        let untracked_setup_files = if is_for_worker { Vec::new() } else { self.worktree.untracked()? };
        Ok(TaskEvent::Prepared { untracked_setup_files, is_for_worker })
    }

    /// Whether the worktree was made for a worker, and the plan's file has since moved the agents to this machine.
    fn lacks_setup(&self) -> bool {
        self.progress.is_for_worker && self.shared.pool.is_none() && self.progress.open_run.is_none()
    }

    /// Returns a description of the failure, if the setup command fails.
    fn set_up(&self, checkout: &Path) -> Result<Option<String>> {
        self.worktree.copy_included_files(checkout)?;
        self.first_failure(&self.shared.plan.setup, checkout)
    }

    /// Runs shell commands in a checkout, in order, and describes the first that fails.
    fn first_failure<'c>(
        &self,
        commands: impl IntoIterator<Item = &'c String>,
        checkout: &Path,
    ) -> Result<Option<String>> {
        let runner = Commands {
            plan: &self.shared.dir.id,
            task: &self.task.id,
            root: Some(&self.shared.repository.root),
            timeout: self.shared.plan.timeout,
            is_cancelled: &|| self.shared.halted().is_some(),
        };
        let failure = runner.first_failure(commands, checkout)?;
        self.check_for_halt().map(|()| failure)
    }
}

fn failed_setup(failure: &str) -> anyhow::Error {
    anyhow!(tr!("The set-up failed, so no attempt was made. %{failure}", failure))
}
