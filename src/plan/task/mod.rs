//! Takes one task from a new worktree to the plan's branch. Each stage ends in a record, which names the next.

mod keeping;
mod merging;
mod review;
mod runs;
mod work;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail};

pub use self::keeping::clean_up;
pub use self::runs::shortfall;
use super::clean_checkout::CleanCheckout;
use super::shared::Shared;
use super::state::Progress;
use super::worktree::Worktree;
use super::{Event, Stage};
use crate::config::plan::Task;
use crate::engine::Stop;
use crate::facts::Counter;
use crate::os::command;
use crate::text::{MESSAGE_BYTES, OUTPUT_BYTES, redact_and_clip};

/// The plan is being stopped. The task stays at its stage, for a resume.
#[derive(Debug, thiserror::Error)]
#[error("the plan has halted")]
struct Halted;

struct Worker<'a> {
    shared: &'a Shared,
    task: &'a Task,
    /// As it was when the present stage began.
    progress: Progress,
    worktree: Worktree<'a>,
    clean_checkout: &'a CleanCheckout<'a>,
}

pub fn carry_out(shared: &Shared, task: &Task) {
    let outcome = catch_unwind(AssertUnwindSafe(|| go_through_stages(shared, task)));
    let Err(error) = outcome.unwrap_or_else(|_| Err(anyhow!("supervise failed"))) else { return };
    let reason = redact_and_clip(&format!("{error:#}"), MESSAGE_BYTES);
    if !error.is::<Halted>()
        && let Err(error) = shared.record_of(&task.id, Event::Failed { reason })
    {
        shared.halt(Stop::for_failure(format!("supervise failed: {error:#}.")));
    }
}

fn go_through_stages(shared: &Shared, task: &Task) -> Result<()> {
    let mut is_first = true;
    let clean_checkout = &CleanCheckout::of(&shared.repository, &shared.dir, &task.id);
    loop {
        let progress = shared.look(|state| state.of(&task.id).clone());
        let worktree = Worktree::of(&shared.repository, &shared.dir, &task.id, progress.strays.as_deref());
        let mut worker = Worker { shared, task, progress, worktree, clean_checkout };
        worker.check_for_halt()?;
        let event = match worker.progress.stage {
            Stage::Prepare => worker.prepare()?,
            _ if is_first && !worker.worktree.exists() => worker.prepare()?,
            // A person may have changed the worktree meanwhile.
            Stage::Review | Stage::Merge if is_first && worker.progress.open_run.is_none() => {
                Event::Entered { stage: Stage::Verify }
            }
            Stage::Work => worker.work(is_first)?,
            Stage::Verify => worker.verify()?,
            Stage::Review => worker.review()?,
            Stage::Answer => worker.answer()?,
            Stage::Merge => worker.merge()?,
            Stage::Resolve => worker.resolve()?,
        };
        let is_merged = matches!(event, Event::Merged { .. });
        shared.record_of(&task.id, event.clone())?;
        // If it cannot be removed, it stays, and the report says so.
        let remove = |tip: String| worker.worktree.remove_if_within(&tip);
        if is_merged && worker.tip().and_then(remove).unwrap_or(false) {
            shared.record_of(&task.id, Event::Cleaned)?;
        }
        if matches!(event, Event::Merged { .. } | Event::Failed { .. } | Event::Asked { .. }) {
            return Ok(());
        }
        is_first = false;
    }
}

impl Worker<'_> {
    fn check_for_halt(&self) -> Result<()> {
        self.shared.halted().map_or(Ok(()), |_| Err(Halted.into()))
    }

    fn branch(&self) -> String {
        self.shared.look(|state| state.start.branch.clone())
    }

    fn tip(&self) -> Result<String> {
        let branch = self.branch();
        self.shared
            .repository
            .tip(&branch)
            .with_context(|| format!("the plan's branch {branch} has been deleted"))
    }

    /// A set-up that fails is no fault of the agent's, so it costs no attempt.
    fn prepare(&mut self) -> Result<Event> {
        let tip = self.tip()?;
        if !self.worktree.exists() {
            self.worktree.create(&tip)?;
        } else if self.progress.strays.is_none() {
            // No agent has been here, but a person may have mended the set-up.
            self.worktree.mend()?;
            self.merge_if_easy(&tip)?;
        }
        if let Some(failure) = self.set_up(&self.worktree.folder)? {
            bail!("The set-up failed, so no attempt was made. {failure}");
        }
        self.worktree.mark_set_up()?;
        Ok(Event::Prepared { strays: self.worktree.untracked()? })
    }

    /// Tells of the set-up command that fails, if one does.
    fn set_up(&self, checkout: &Path) -> Result<Option<String>> {
        self.worktree.copy_included_files(checkout)?;
        self.first_failure(&self.shared.plan.setup, checkout)
    }

    /// Runs shell commands in a checkout, in order, and tells of the first that fails.
    fn first_failure<'c>(
        &self,
        commands: impl IntoIterator<Item = &'c String>,
        checkout: &Path,
    ) -> Result<Option<String>> {
        let (timeout, root) = (self.shared.plan.timeout, self.shared.repository.root.as_os_str());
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
                Some(code) => format!("failed with exit code {code}"),
                None if started.elapsed() > timeout => {
                    format!("did not end within {}", Counter::Time.format(timeout.as_millis() as u64))
                }
                None => "was killed".to_owned(),
            };
            return Ok(Some(
                format!(
                    "`{}` {how}.\n{}",
                    redact_and_clip(line, 400),
                    redact_and_clip(&output, OUTPUT_BYTES)
                )
                .trim_end()
                .to_owned(),
            ));
        }
        Ok(None)
    }
}
