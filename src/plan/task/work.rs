//! The author's attempts, and the commands that verify them.

use anyhow::Result;

use super::ActiveTask;
use super::runs::run_failure;
use crate::facts::Weakening;
use crate::plan::runner::last_message;
use crate::plan::{Stage, TaskEvent, prompt};
use crate::state::before_handoff;
use crate::text::{Message, list_first, sentences};

impl ActiveTask<'_> {
    pub(super) fn own_prompt(&self) -> &str {
        match &self.task.fallback_prompt {
            Some(fallback) if self.progress.is_on_fallback => fallback,
            _ => &self.task.prompt,
        }
    }

    /// With `is_resumed`, the task has waited since its last attempt, so the plan's branch may have moved.
    pub(super) fn work(&self, is_resumed: bool) -> Result<TaskEvent> {
        let task = self.task;
        let progress = &self.progress;
        let attempts = if progress.is_on_fallback { 1 } else { task.attempts };
        if progress.failed_attempts >= attempts {
            return self.give_up();
        }
        let run = self.run_agent(&task.agent, &task.budget, || {
            if is_resumed {
                self.catch_up()?;
            }
            let goal = &self.shared.plan.goal;
            let feedback = progress.feedback.as_deref();
            Ok(self
                .shared
                .with_state(|state| prompt::work(goal, self.own_prompt(), &task.needs, feedback, state)))
        })?;
        // A task that changes behaviour must often adapt the tests. The run warns of that, and the attempt stands.
        let weakened = run.state.task.weakened.iter().filter(|found| !found.follows_own_code);
        let weakened = list_first(weakened.map(Weakening::describe), 3);
        Ok(match run_failure(&run) {
            Some(failure) if failure.is_final => TaskEvent::Failed { reason: failure.reason().to_owned() },
            Some(failure) => TaskEvent::AttemptFailed { feedback: failure.feedback },
            None if !weakened.is_empty() => TaskEvent::AttemptFailed {
                feedback: format!("The failing test {weakened}. Put it back, and fix the cause."),
            },
            None => TaskEvent::Worked { message: last_message(&run) },
        })
    }

    /// Merges the plan's branch, which the task may now need. A conflict is left for the merge stage.
    fn catch_up(&self) -> Result<()> {
        let tip = self.tip()?;
        if self.worktree.is_merging() {
            self.set_aside_down_to(&self.worktree.head()?)?;
        }
        if self.shared.repository.contains(&self.worktree.head()?, &tip) {
            return Ok(());
        }
        self.commit_work()?;
        self.merge_unless_conflict(&tip)
    }

    pub(super) fn merge_unless_conflict(&self, tip: &str) -> Result<()> {
        let is_merged = self.worktree.merge(tip, &format!("Merge {}", self.branch()))?;
        if is_merged { Ok(()) } else { self.worktree.abort_merge() }
    }

    /// The fallback starts clean, so that nothing of the failed attempts is merged with it.
    fn give_up(&self) -> Result<TaskEvent> {
        let progress = &self.progress;
        if self.task.fallback_prompt.is_none() || progress.is_on_fallback {
            let tries = if progress.is_on_fallback {
                msg!("Its fallback failed too.")
            } else {
                msg!("It failed %{attempts}.", attempts = plural!(progress.failed_attempts, "attempt"))
            };
            let why = before_handoff(progress.feedback.as_deref().unwrap_or_default());
            return Ok(TaskEvent::Failed {
                reason: sentences([tries, Message::Text(why.to_owned())]).to_string(),
            });
        }
        self.set_aside_down_to(&self.tip()?)?;
        Ok(TaskEvent::FellBack)
    }

    /// The work is committed first, so that no file which a check leaves behind is merged.
    pub(super) fn verify(&self) -> Result<TaskEvent> {
        if let Some(with) = self.worktree.merge_head() {
            return self.conflict(with);
        }
        self.commit_work()?;
        if let Some(feedback) = self.check(&self.task.verify)? {
            return Ok(TaskEvent::AttemptFailed { feedback });
        }
        let needs_review = !self.task.reviewer.is_empty() && !self.progress.is_approved;
        Ok(TaskEvent::Entered { stage: if needs_review { Stage::Review } else { Stage::Merge } })
    }

    /// Runs checks on the task's latest commit, and describes the first failure. All work must be committed.
    pub(super) fn check<'c>(&self, commands: impl IntoIterator<Item = &'c String>) -> Result<Option<String>> {
        let mut commands = commands.into_iter().peekable();
        if commands.peek().is_none() {
            return Ok(None);
        }
        let checkout = &self.clean_checkout;
        checkout.check_out(&self.worktree.head()?)?;
        let failure = match self.set_up(&checkout.folder)? {
            None => self.first_failure(commands, &checkout.folder)?,
            failure => failure,
        };
        let Some(failure) = failure else { return Ok(None) };
        let uncommitted = list_first(self.worktree.unsaved_files()?.iter().map(|path| path.display()), 5);
        let hint = format!(
            "\nChecks run in a clean checkout. It lacks these files, which git ignores and so does not commit: {uncommitted}"
        );
        Ok(Some(if uncommitted.is_empty() { failure } else { failure + &hint }))
    }
}
