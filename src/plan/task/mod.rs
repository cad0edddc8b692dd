//! Takes one task from a new worktree to the plan's branch. Each stage ends with an event that sets the next stage.

mod commits;
mod merging;
mod review;
mod runs;
mod work;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail};

use super::clean_checkout::CleanCheckout;
use super::shared::Shared;
use super::state::Progress;
use super::worktree::Worktree;
use super::{Stage, TaskEvent};
use crate::config::plan::Task;
use crate::facts::Counter;
use crate::os::command;
use crate::text::{MESSAGE_BYTES, OUTPUT_BYTES, redact_and_clip};

pub use self::commits::clean_up;
pub use self::runs::run_failure;

/// The plan is being stopped. The task stays at its stage, for a resume.
#[derive(Debug, thiserror::Error)]
#[error("{}", tr!("the plan has halted"))]
struct Halted;

struct Worker<'a> {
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
        let mut worker = Worker { shared, task, progress, worktree, clean_checkout };
        worker.check_for_halt()?;
        let event = match worker.progress.stage {
            Stage::Prepare => worker.prepare()?,
            _ if is_first && !worker.worktree.exists() => worker.prepare()?,
            Stage::Merge if is_first && let Some(merged) = worker.earlier_landing()? => merged,
            // A person may have changed the worktree meanwhile.
            Stage::Review | Stage::Merge if is_first && worker.progress.open_run.is_none() => {
                TaskEvent::Entered { stage: Stage::Verify }
            }
            Stage::Work => worker.work(is_first)?,
            Stage::Verify => worker.verify()?,
            Stage::Review => worker.review()?,
            Stage::Answer => worker.answer()?,
            Stage::Merge => worker.merge()?,
            Stage::Resolve => worker.resolve()?,
        };
        let is_merged = matches!(event, TaskEvent::Merged { .. });
        shared.record_of(&task.id, event.clone())?;
        // A worktree that cannot be removed is kept, and the report lists it.
        let remove = |tip: String| worker.worktree.remove_if_within(&tip);
        if is_merged && worker.tip().and_then(remove).unwrap_or(false) {
            shared.record_of(&task.id, TaskEvent::Cleaned)?;
        }
        if matches!(event, TaskEvent::Merged { .. } | TaskEvent::Failed { .. } | TaskEvent::Asked { .. }) {
            return Ok(());
        }
        is_first = false;
    }
}

impl Worker<'_> {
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
        if let Some(failure) = self.set_up(&self.worktree.folder)? {
            bail!(tr!("The set-up failed, so no attempt was made. %{failure}", failure));
        }
        self.worktree.mark_set_up()?;
        Ok(TaskEvent::Prepared { untracked_setup_files: self.worktree.untracked()? })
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
        let timeout = self.shared.plan.timeout;
        let root = self.shared.repository.root.as_os_str();
        let variables = [
            ("SUPERVISE_PLAN", self.shared.dir.id.as_ref()),
            ("SUPERVISE_TASK", self.task.id.as_ref()),
            ("SUPERVISE_ROOT", root),
        ];
        for line in commands {
            let started = Instant::now();
            let is_cancelled = || self.shared.halted().is_some() || started.elapsed() > timeout;
            let (output, exit_code) = command::run(line, checkout, &variables, is_cancelled)?;
            self.check_for_halt()?;
            let how = match exit_code {
                Some(0) => continue,
                Some(code) => tr!("failed with exit code %{code}", code),
                None if started.elapsed() > timeout => {
                    tr!(
                        "did not end within %{timeout}",
                        timeout = Counter::Time.format(timeout.as_millis() as u64)
                    )
                }
                None => tr!("was killed").to_owned(),
            };
            let line = redact_and_clip(line, 400);
            let output = redact_and_clip(&output, OUTPUT_BYTES);
            return Ok(Some(format!("`{line}` {how}.\n{output}").trim_end().to_owned()));
        }
        Ok(None)
    }
}
