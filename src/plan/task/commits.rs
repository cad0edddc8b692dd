//! Committing, setting aside and removing a task's work, so that none of it is lost.

use anyhow::{Context, Result};

use super::ActiveTask;
use crate::host::wall_clock;
use crate::plan::commit_message::{self, Landing};
use crate::plan::record::summary_of;
use crate::plan::state::TaskStatus;
use crate::plan::worktree::Worktree;
use crate::plan::{Entry, PlanDir, PlanRecord, Repository, TaskEvent, scheduler};

impl ActiveTask<'_> {
    pub(super) fn commit_work(&self) -> Result<()> {
        self.commit(&commit_message::in_progress(&self.task.id))
    }

    /// Replaces the task's commits with one commit that follows `tip`, and returns it. HEAD must contain `tip`.
    pub(super) fn squash_onto(&self, tip: &str, files: &[String]) -> Result<String> {
        let commit = if files.is_empty() {
            tip.to_owned()
        } else {
            let proposed = commit_message::split(&self.progress.message).1.map(str::to_owned);
            let proposal = match proposed {
                None => self.worktree.agents_message(tip, &self.task.id)?,
                proposed => proposed,
            };
            let landing = Landing {
                plan: &self.shared.dir.id,
                goal: &summary_of(&self.shared.plan.goal),
                task: &self.task.id,
                // The fallback is a smaller job than the title says.
                title: self.task.title.as_deref().filter(|_| !self.progress.is_on_fallback),
                proposal: proposal.as_deref(),
                files,
            };
            self.worktree.commit_files_after(tip, &landing.message())?
        };
        self.worktree.move_head_to(&commit).map(|()| commit)
    }

    pub(super) fn commit(&self, message: &str) -> Result<()> {
        if let Some(branch) = self.worktree.return_to_branch()? {
            self.shared.record_of(&self.task.id, TaskEvent::SetAside { branch })?;
        }
        self.worktree.commit(message)
    }

    /// Resets the worktree to `commit`. Any later work is first saved on a branch of its own.
    pub(super) fn set_aside_down_to(&self, commit: &str) -> Result<()> {
        self.commit_work()?;
        let head = self.worktree.head()?;
        if !self.shared.repository.contains(commit, &head) {
            self.shared
                .record_of(&self.task.id, TaskEvent::SetAside { branch: self.worktree.keep(&head)? })?;
        }
        self.worktree.reset_to(commit)
    }
}

/// Removes the worktrees and branches of merged tasks. Returns the tasks whose worktrees stay.
pub fn clean_up(dir: &PlanDir) -> Result<Vec<String>> {
    let _lock =
        dir.try_lock()?.with_context(|| tr!("%{run} is running; it cleans up as it merges", run = dir.id))?;
    let (mut journal, state) = scheduler::reopen(dir)?;
    let repository = Repository::at(&state.start.root);
    let mut kept = Vec::new();
    for (task, progress) in state.progress.iter().filter(|(_, progress)| !progress.is_cleaned) {
        let worktree = Worktree::of(&repository, dir, task, progress);
        match &progress.status {
            TaskStatus::Merged { commit, .. } if worktree.remove_if_within(commit)? => {
                let record = PlanRecord::Task { task: task.clone(), event: TaskEvent::Cleaned };
                journal.append_as(&[Entry { at: wall_clock(), record }], false)?;
            }
            _ if worktree.exists() => kept.push(task.clone()),
            _ => {}
        }
    }
    Ok(kept)
}
