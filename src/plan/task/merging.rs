//! Merging happens in the task's own worktree. The plan's branch moves only to a tree that has been verified.

use std::sync::PoisonError;

use anyhow::Result;

use super::runs::shortfall;
use super::{Halted, Worker};
use crate::config::plan::Task;
use crate::engine::Stop;
use crate::plan::record::{Conflict, summary_of};
use crate::plan::state::{Progress, Status};
use crate::plan::{Event, Stage, prompt};
use crate::text::list_first;

const FILES_KEPT: usize = 200;

impl Worker<'_> {
    pub(super) fn merge(&self) -> Result<Event> {
        let _turn = self.shared.merging.lock().unwrap_or_else(PoisonError::into_inner);
        self.check_for_halt()?;
        let (tip, branch, before) = (self.tip()?, self.branch(), self.worktree.head()?);
        if !self.worktree.merge(&tip, &format!("Merge {branch}"))? {
            return self.conflict(tip);
        }
        // The task's own commands have passed on this very tree, unless the merge has changed it.
        let is_changed = self.worktree.head()? != before;
        let own = self.task.verify.iter().filter(|_| is_changed);
        if let Some(failure) = self.check(own.chain(&self.shared.plan.verify))? {
            let feedback = format!(
                "It passed alone, but not merged with the other tasks' work, which is in the working tree now. {failure}"
            );
            return Ok(Event::AttemptFailed { feedback });
        }
        if let Some(checkout) = self.shared.repository.checkout_of(&branch) {
            self.shared.halt(Stop::because(format!(
                "{branch} has been checked out in {checkout}, so it cannot move. Switch away from it there."
            )));
            return Err(Halted.into());
        }
        let commit = self.worktree.merge_commit(&tip, &format!("Merge task {}", self.commit_message()))?;
        let mut files = self.worktree.changed_files(&format!("{tip}..{commit}"))?;
        files.truncate(FILES_KEPT);
        self.shared.repository.move_branch(&branch, Some(&tip), &commit)?;
        Ok(Event::Merged { commit, files })
    }

    /// Describes the merge of `with` that is under way.
    pub(super) fn conflict(&self, with: String) -> Result<Event> {
        let (files, head) = (self.worktree.unmerged()?, self.worktree.head()?);
        let overlapping = |(id, progress): (&String, &Progress)| match &progress.status {
            Status::Merged { commit, files: own } if own.iter().any(|file| files.contains(file)) => {
                Some((id.clone(), commit.clone()))
            }
            _ => None,
        };
        let merged: Vec<_> =
            self.shared.look(|state| state.progress.iter().filter_map(overlapping).collect());
        let rivals = merged.into_iter().filter(|(_, commit)| !self.shared.repository.contains(&head, commit));
        Ok(Event::Conflicted(Conflict {
            with,
            unmarked: files
                .iter()
                .filter(|file| !self.worktree.has_conflict_markers(file))
                .cloned()
                .collect(),
            rivals: rivals.map(|(id, _)| id).collect(),
            files,
        }))
    }

    /// Other tasks merge meanwhile, so what comes of this is merged again.
    pub(super) fn resolve(&self) -> Result<Event> {
        let (task, conflict) = (self.task, &self.progress.conflict);
        let has_merged = || {
            anyhow::Ok(
                self.worktree.is_merging()
                    || self.shared.repository.contains(&self.worktree.head()?, &conflict.with),
            )
        };
        if self.progress.open_run.is_none() && !has_merged()? {
            return Ok(Event::Entered { stage: Stage::Verify });
        }
        let rivals: Vec<&Task> = conflict.rivals.iter().filter_map(|id| self.shared.plan.task(id)).collect();
        let mut trouble = None;
        if self.progress.open_run.is_some()
            || (!self.progress.is_resolved_by_person && !self.unresolved()?.is_empty())
        {
            let command = if task.resolver.is_empty() { &task.agent } else { &task.resolver };
            let others: Vec<String> =
                rivals.iter().map(|rival| format!("- {}: {}", rival.id, summary_of(&rival.prompt))).collect();
            let run =
                self.run_agent(command, task.resolve_budget.as_ref().unwrap_or(&task.budget), || {
                    Ok(prompt::resolve(&self.shared.plan.goal, self.own_prompt(), &conflict.files, &others))
                })?;
            trouble = shortfall(&run)
                .map(|shortfall| format!("The resolving run fell short: {}", summary_of(shortfall.reason())));
        }
        let left = list_first(self.unresolved()?, 5);
        let trouble = match trouble {
            Some(trouble) => trouble,
            None if !left.is_empty() => format!("Still unresolved: {left}."),
            None if !has_merged()? => "The resolving run gave the merge up.".to_owned(),
            None => {
                self.commit(&format!("Merge {}", self.branch()))?;
                // The other side's commands show whether its work has been kept.
                match self.check(task.verify.iter().chain(rivals.iter().flat_map(|rival| &rival.verify)))? {
                    None => return Ok(Event::Entered { stage: Stage::Merge }),
                    Some(failure) => format!("As it is resolved now, {failure}"),
                }
            }
        };
        let (branch, files, own, folder) = (
            self.branch(),
            list_first(&conflict.files, 5),
            &self.worktree.branch,
            self.worktree.folder.display(),
        );
        let question = format!(
            "It conflicts with {branch} in {files}. {trouble}\nBoth sides are kept, on {branch} and {own}. Resolve it in {folder}"
        );
        Ok(Event::Asked { question })
    }

    /// A conflict without markers, such as over a deleted file, is resolved only once it is staged or a person says so.
    fn unresolved(&self) -> Result<Vec<&String>> {
        let (conflict, unmerged) = (&self.progress.conflict, self.worktree.unmerged()?);
        let is_undecided = |file: &String| {
            !self.progress.is_resolved_by_person
                && conflict.unmarked.contains(file)
                && unmerged.contains(file)
        };
        Ok(conflict
            .files
            .iter()
            .filter(|file| self.worktree.has_conflict_markers(file) || is_undecided(file))
            .collect())
    }
}
