//! A review by an agent. Reviews are often wrong, so the author answers once, and then a person decides.

use anyhow::Result;

use super::ActiveTask;
use super::runs::run_failure;
use crate::plan::runner::last_message;
use crate::plan::{Stage, TaskEvent, prompt};

impl ActiveTask<'_> {
    pub(super) fn review(&self) -> Result<TaskEvent> {
        let task = self.task;
        let progress = &self.progress;
        if task.reviewer.is_empty() {
            return Ok(TaskEvent::Entered { stage: Stage::Merge });
        }
        let exchange = progress.objection.as_deref().zip(progress.answer.as_deref());
        let is_resumed = progress.open_run.is_some();
        let reviewed = if is_resumed { progress.submitted.clone() } else { self.worktree.head()? };
        self.shared.record_of(&task.id, TaskEvent::Submitted { commit: reviewed.clone() })?;
        let run = self.run_agent(&task.reviewer, &task.review_budget, || {
            let diff = self.worktree.diff_from(&self.tip()?)?;
            Ok(prompt::review(&self.shared.plan.goal, self.own_prompt(), &diff, exchange))
        })?;
        // The reviewer's edits are in its run's snapshots. A person's edits during a break are not, so save them.
        if is_resumed {
            self.set_aside_down_to(&reviewed)?;
        } else {
            self.worktree.reset_to(&reviewed)?;
        }
        let review = last_message(&run);
        let question = match (run_failure(&run), prompt::verdict(&review), exchange) {
            (_, Some(true), _) => return Ok(TaskEvent::Entered { stage: Stage::Merge }),
            (_, Some(false), None) => return Ok(TaskEvent::Objected { objection: review }),
            (_, Some(false), Some((_, answer))) => {
                tr!(
                    "The reviewer still objects: %{review}\nThe author had answered: %{answer}",
                    review,
                    answer
                )
            }
            (Some(failure), None, _) => {
                tr!("The review did not finish. %{reason}", reason = failure.reason())
            }
            (None, None, _) => tr!("The reviewer gave no verdict: %{review}", review),
        };
        Ok(TaskEvent::Asked { question })
    }

    pub(super) fn answer(&self) -> Result<TaskEvent> {
        let task = self.task;
        let objection = self.progress.objection.as_deref().unwrap_or_default();
        let run = self.run_agent(&task.agent, &task.budget, || {
            Ok(prompt::answer(&self.shared.plan.goal, self.own_prompt(), objection))
        })?;
        let Some(failure) = run_failure(&run) else {
            return Ok(TaskEvent::Worked { message: last_message(&run) });
        };
        let reason = failure.reason();
        let question = tr!(
            "The reviewer objects: %{objection}\nThe author could not answer. %{reason}",
            objection,
            reason
        );
        Ok(TaskEvent::Asked { question })
    }
}
