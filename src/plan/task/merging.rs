//! Merging happens in the task's own worktree. The plan's branch moves only to a tree that has been verified.

use std::sync::PoisonError;

use anyhow::Result;

use super::runs::run_failure;
use super::{ActiveTask, Halted};
use crate::config::plan::Task;
use crate::engine::Stop;
use crate::plan::record::{Conflict, summary_of};
use crate::plan::state::{Progress, TaskStatus};
use crate::plan::{Stage, TaskEvent, commit_message, prompt};
use crate::text::list_first;

const FILES_KEPT: usize = 200;

impl ActiveTask<'_> {
    pub(super) fn merge(&self) -> Result<TaskEvent> {
        let _turn = self.shared.merging.lock().unwrap_or_else(PoisonError::into_inner);
        self.check_for_halt()?;
        let tip = self.tip()?;
        let branch = self.branch();
        let before = self.worktree.head()?;
        if !self.worktree.merge(&tip, &format!("Merge {branch}"))? {
            return self.conflict(tip);
        }
        // The task's own commands have already passed on this tree, unless the merge has changed it.
        let own: &[String] = if self.worktree.head()? == before { &[] } else { &self.task.verify };
        if let Some(failure) = self.check(own.iter().chain(&self.shared.plan.verify))? {
            let feedback = format!(
                "It passed alone, but not merged with the other tasks' work, which is in the working tree now. {failure}"
            );
            return Ok(TaskEvent::AttemptFailed { feedback });
        }
        if let Some(checkout) = self.shared.repository.checkout_of(&branch) {
            self.shared.halt(Stop::because(tr!("%{branch} has been checked out in %{checkout}, so it cannot move. Switch away from it there.", branch, checkout)));
            return Err(Halted.into());
        }
        let files = self.worktree.changed_files(&format!("{tip}..HEAD"))?;
        let commit = self.squash_onto(&tip, &files)?;
        self.shared.repository.move_branch(&branch, Some(&tip), &commit)?;
        Ok(merged(commit, files))
    }

    /// The event that was not journaled, if a scheduler died just after it had moved the plan's branch.
    pub(super) fn earlier_landing(&self) -> Result<Option<TaskEvent>> {
        let head = self.worktree.head()?;
        let trailer = commit_message::trailer(&self.shared.dir.id, &self.task.id);
        if !self.shared.repository.contains(&self.tip()?, &head)
            || !self.worktree.head_message()?.ends_with(&trailer)
        {
            return Ok(None);
        }
        Ok(Some(merged(head, self.worktree.changed_files("HEAD^..HEAD")?)))
    }

    /// Describes the merge of `with` that is under way.
    pub(super) fn conflict(&self, with: String) -> Result<TaskEvent> {
        let files = self.worktree.unmerged()?;
        let head = self.worktree.head()?;
        let overlapping = |(id, progress): (&String, &Progress)| match &progress.status {
            TaskStatus::Merged { commit, files: own } if own.iter().any(|file| files.contains(file)) => {
                Some((id.clone(), commit.clone()))
            }
            _ => None,
        };
        let merged: Vec<_> =
            self.shared.with_state(|state| state.progress.iter().filter_map(overlapping).collect());
        let other_tasks =
            merged.into_iter().filter(|(_, commit)| !self.shared.repository.contains(&head, commit));
        let other_tasks = other_tasks.map(|(id, _)| id).collect();
        let unmarked =
            files.iter().filter(|file| !self.worktree.has_conflict_markers(file)).cloned().collect();
        Ok(TaskEvent::Conflicted(Conflict { with, files, unmarked, other_tasks }))
    }

    /// Resolves a conflict. Other tasks can merge meanwhile, so the result goes through the merge stage again.
    pub(super) fn resolve(&self) -> Result<TaskEvent> {
        let task = self.task;
        let conflict = &self.progress.conflict;
        let has_merged = || -> Result<bool> {
            Ok(self.worktree.is_merging()
                || self.shared.repository.contains(&self.worktree.head()?, &conflict.with))
        };
        if self.progress.open_run.is_none() && !has_merged()? {
            return Ok(TaskEvent::Entered { stage: Stage::Verify });
        }
        let other_tasks: Vec<&Task> =
            conflict.other_tasks.iter().filter_map(|id| self.shared.task(id)).collect();
        let mut problem = None;
        if self.progress.open_run.is_some()
            || (!self.progress.is_resolved_by_person && !self.unresolved()?.is_empty())
        {
            let command = if task.resolver.is_empty() { &task.agent } else { &task.resolver };
            let describe = |other: &&Task| format!("- {}: {}", other.id, summary_of(&other.prompt));
            let others: Vec<String> = other_tasks.iter().map(describe).collect();
            let budget = task.resolve_budget.as_ref().unwrap_or(&task.budget);
            let run = self.run_agent(command, budget, || {
                Ok(prompt::resolve(&self.shared.plan.goal, self.own_prompt(), &conflict.files, &others))
            })?;
            problem = run_failure(&run).map(|failure| {
                tr!("The resolving run fell short: %{reason}", reason = summary_of(failure.reason()))
            });
        }
        let left = list_first(self.unresolved()?, 5);
        let problem = match problem {
            Some(problem) => problem,
            None if !left.is_empty() => tr!("Still unresolved: %{left}.", left),
            None if !has_merged()? => tr!("The resolving run gave the merge up.").to_owned(),
            None => {
                self.commit(&format!("Merge {}", self.branch()))?;
                // The other tasks' commands show whether their work has survived.
                match self
                    .check(task.verify.iter().chain(other_tasks.iter().flat_map(|other| &other.verify)))?
                {
                    None => return Ok(TaskEvent::Entered { stage: Stage::Merge }),
                    Some(failure) => tr!("As it is resolved now, %{failure}", failure),
                }
            }
        };
        let branch = self.branch();
        let files = list_first(&conflict.files, 5);
        let own = &self.worktree.branch;
        let folder = self.worktree.folder.display();
        let question = tr!(
            "It conflicts with %{branch} in %{files}. %{problem}\nBoth sides are kept, on %{branch} and %{own}. Resolve it in %{folder}",
            branch,
            files,
            problem,
            own,
            folder
        );
        Ok(TaskEvent::Asked { question })
    }

    /// A conflict without markers, such as over a deleted file, is resolved only once it is staged or a person says so.
    fn unresolved(&self) -> Result<Vec<&String>> {
        let conflict = &self.progress.conflict;
        let unmerged = self.worktree.unmerged()?;
        let is_undecided = |file: &String| {
            !self.progress.is_resolved_by_person
                && conflict.unmarked.contains(file)
                && unmerged.contains(file)
        };
        let is_unresolved = |file: &&String| self.worktree.has_conflict_markers(file) || is_undecided(file);
        Ok(conflict.files.iter().filter(is_unresolved).collect())
    }
}

fn merged(commit: String, mut files: Vec<String>) -> TaskEvent {
    files.truncate(FILES_KEPT);
    TaskEvent::Merged { commit, files }
}
