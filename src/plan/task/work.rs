//! The author's attempts, and the commands that verify them.

use anyhow::Result;

use super::Worker;
use super::runs::shortfall;
use crate::plan::record::summary_of;
use crate::plan::runner::last_words;
use crate::plan::{Event, Stage, prompt};
use crate::state::before_handoff;
use crate::text::{list_first, one_line, plural};

impl Worker<'_> {
    /// The text that the task is being tried with.
    pub(super) fn own_prompt(&self) -> &str {
        self.task
            .fallback_prompt
            .as_deref()
            .filter(|_| self.progress.is_on_fallback)
            .unwrap_or(&self.task.prompt)
    }

    pub(super) fn commit_message(&self) -> String {
        let summary = summary_of(self.own_prompt().lines().next().unwrap_or_default());
        format!("{}: {}", self.task.id, one_line(&summary, 72))
    }

    /// `is_taken_up` for a task that has waited since it last worked.
    pub(super) fn work(&self, is_taken_up: bool) -> Result<Event> {
        let (task, progress) = (self.task, &self.progress);
        if progress.failed_attempts >= if progress.is_on_fallback { 1 } else { task.attempts } {
            return self.give_up();
        }
        let run = self.run_agent(&task.agent, &task.budget, || {
            if is_taken_up {
                self.catch_up()?;
            }
            let (goal, feedback) = (&self.shared.plan.goal, progress.feedback.as_deref());
            Ok(self.shared.look(|state| prompt::work(goal, self.own_prompt(), &task.needs, feedback, state)))
        })?;
        let weakened = list_first(run.state.task.weakenings(), 3);
        Ok(match shortfall(&run) {
            Some(shortfall) if shortfall.is_final => Event::Failed { reason: shortfall.reason().to_owned() },
            Some(shortfall) => Event::AttemptFailed { feedback: shortfall.feedback },
            None if !weakened.is_empty() => Event::AttemptFailed {
                feedback: format!("The failing test {weakened}. Put it back, and fix the cause."),
            },
            None => Event::Worked { message: last_words(&run) },
        })
    }

    /// Brings in what has been merged meanwhile, which it may now need. A conflict can wait for its own merge.
    fn catch_up(&self) -> Result<()> {
        let tip = self.tip()?;
        if self.worktree.is_merging() {
            self.set_aside_down_to(&self.worktree.head()?)?;
        }
        if self.shared.repository.contains(&self.worktree.head()?, &tip) {
            return Ok(());
        }
        self.commit(&self.commit_message())?;
        self.merge_if_easy(&tip)
    }

    pub(super) fn merge_if_easy(&self, tip: &str) -> Result<()> {
        if self.worktree.merge(tip, &format!("Merge {}", self.branch()))? {
            Ok(())
        } else {
            self.worktree.abort_merge()
        }
    }

    /// The fallback starts clean, so that nothing of the failed attempts is merged with it.
    fn give_up(&self) -> Result<Event> {
        let progress = &self.progress;
        if self.task.fallback_prompt.is_none() || progress.is_on_fallback {
            let tries = if progress.is_on_fallback {
                "Its fallback failed too".to_owned()
            } else {
                format!("It failed {}", plural(progress.failed_attempts.into(), "attempt"))
            };
            let why = before_handoff(progress.feedback.as_deref().unwrap_or_default());
            return Ok(Event::Failed { reason: format!("{tries}. {why}") });
        }
        self.set_aside_down_to(&self.tip()?)?;
        Ok(Event::FellBack)
    }

    /// What is verified is a commit, so that nothing which a check leaves behind is merged.
    pub(super) fn verify(&self) -> Result<Event> {
        if let Some(with) = self.worktree.merge_head() {
            return self.conflict(with);
        }
        self.commit(&self.commit_message())?;
        let stage = if self.task.reviewer.is_empty() || self.progress.is_approved {
            Stage::Merge
        } else {
            Stage::Review
        };
        Ok(self
            .check(&self.task.verify)?
            .map_or(Event::Entered { stage }, |feedback| Event::AttemptFailed { feedback }))
    }

    /// Runs checks on the task's latest commit. Call it with all work committed.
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
        let uncommitted = list_first(self.worktree.only_copies()?.iter().map(|path| path.display()), 5);
        let hint = format!(
            "\nChecks run in a clean checkout. It lacks these files, which git ignores and so does not commit: {uncommitted}"
        );
        Ok(Some(if uncommitted.is_empty() { failure } else { failure + &hint }))
    }
}
