//! Reports on a plan, with a row for each task: text, Markdown, an HTML page and JSON.

mod list;
mod markdown;
mod page;
mod summary;
mod text;

pub use self::list::PlanIndex;
pub use self::summary::summary;
pub use self::text::{announcement, details, drawing, facts, headline};
pub use markdown::markdown;
pub use page::page;

use super::{Outline, Progress, Stage, StoredPlan, TaskStanding, TaskStatus};
use crate::facts::Counter;
use crate::report::{Gauge, Row, RunStanding};
use crate::state::StoredRun;
use crate::text::{excerpt, list_first};

const TEXT_CHARS: usize = 240;

pub struct TaskRow<'a> {
    pub outline: &'a Outline,
    pub progress: &'a Progress,
    pub standing: TaskStanding,
    /// This task's line of the graph's drawing.
    pub lanes: String,
    /// The task's state in a word or two, in capitals if the task needs a person.
    pub label: &'static str,
    /// What the task is doing, why it waits, or how it ended.
    pub doing: String,
    /// The live run of the task's current stage.
    pub run: Option<Row>,
}

impl TaskRow<'_> {
    pub fn needs_a_person(&self) -> bool {
        self.standing == TaskStanding::Asking
            || self.run.as_ref().is_some_and(|run| run.standing.needs_a_person())
    }

    pub fn waits_for_reset(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.standing == RunStanding::Waiting)
    }

    /// The full text of the task's question or failure.
    pub fn problem(&self) -> Option<&str> {
        let (TaskStatus::Asking(text) | TaskStatus::Failed(text)) = &self.progress.status else {
            return None;
        };
        Some(text)
    }

    pub fn doing_in_full(&self) -> &str {
        self.problem().unwrap_or(&self.doing)
    }

    /// The commands that answer the task's question or failure.
    fn answer_commands(&self, plan: &str) -> String {
        let task = &self.outline.id;
        let accept = tr!(
            "`supervise plan accept %{task} --plan %{plan}` takes the worktree as it is, and ",
            task,
            plan
        );
        let accept = if self.progress.untracked_setup_files.is_some() { accept.as_str() } else { "" };
        tr!(
            "%{accept}`supervise plan retry %{task} --plan %{plan} --note TEXT` sends it back",
            accept,
            task,
            plan
        )
    }
}

/// The rows are in the graph's order.
pub fn rows(plan: &StoredPlan) -> Vec<TaskRow<'_>> {
    let state = &plan.state;
    let standings = plan.state.standings();
    let mark = |task: usize| match standings[task] {
        TaskStanding::Merged => '●',
        TaskStanding::Active(_) => '◐',
        TaskStanding::Asking => '?',
        TaskStanding::Failed => '✗',
        TaskStanding::Waiting | TaskStanding::Ready | TaskStanding::Blocked(_) | TaskStanding::Skipped => '○',
    };
    let drawn = state.graph.order.iter().zip(state.graph.drawing(mark));
    drawn.map(|(&task, lanes)| row(plan, task, standings[task], lanes)).collect()
}

/// The rows of the tasks that are at work, without the drawing. This costs the same in a plan of any size.
pub fn active_rows(plan: &StoredPlan) -> Vec<TaskRow<'_>> {
    let state = &plan.state;
    let standing = |task: usize| TaskStanding::Active(state.of(&state.tasks[task].id).stage);
    state.queue.active.iter().map(|&task| row(plan, task, standing(task), String::new())).collect()
}

fn row(plan: &StoredPlan, task: usize, standing: TaskStanding, lanes: String) -> TaskRow<'_> {
    let state = &plan.state;
    let outline = &state.tasks[task];
    let progress = state.of(&outline.id);
    let run = plan.open_runs.get(&outline.id).map(StoredRun::row);
    let run = run.filter(|run| run.standing.is_live());
    let unmet = || {
        let needs = state.graph.needs(task).filter(|need| !state.queue.merged.contains(need));
        list_first(needs.map(|need| &state.tasks[need].id), 4)
    };
    let (label, doing) = match (standing, &progress.status, &run) {
        (TaskStanding::Asking, TaskStatus::Asking(question), _) => (tr!("ASKING"), question.clone()),
        (_, _, Some(run)) if run.standing == RunStanding::Paused => (tr!("PAUSED"), run.doing.to_string()),
        (_, _, Some(run)) if run.standing == RunStanding::Waiting => (tr!("waiting"), run.doing.to_string()),
        (TaskStanding::Active(stage), _, Some(run)) => {
            (stage.label(), format!("{}{}{}", place(progress), attempt(outline, progress), run.doing))
        }
        (TaskStanding::Active(stage), ..) if plan.is_live => {
            (stage.label(), attempt(outline, progress) + progress.news.as_deref().unwrap_or_default())
        }
        (TaskStanding::Active(stage), ..) => {
            (tr!("cut short"), tr!("It was %{stage}.", stage = stage.label()))
        }
        (_, TaskStatus::Failed(reason), _) => (standing.key(), reason.clone()),
        (_, TaskStatus::Merged { files, .. }, _) if files.is_empty() => {
            (tr!("merged"), tr!("No file changed.").to_owned())
        }
        (_, TaskStatus::Merged { files, .. }, _) => (tr!("merged"), list_first(files, 4).to_string()),
        (TaskStanding::Blocked(by), ..) => {
            (tr!("blocked"), tr!("It depends on %{id}, which failed.", id = state.tasks[by].id))
        }
        (TaskStanding::Skipped, ..) => {
            (tr!("skipped"), tr!("It needs %{unmet}, which was skipped.", unmet = unmet()))
        }
        (TaskStanding::Ready, ..) => (tr!("waiting"), tr!("Ready to start").to_owned()),
        _ => (tr!("waiting"), tr!("For %{unmet}", unmet = unmet())),
    };
    TaskRow { outline, progress, standing, lanes, label, doing: excerpt(&doing, TEXT_CHARS), run }
}

fn place(progress: &Progress) -> String {
    let worker = progress.open_run.as_ref().and_then(|run| progress.workers.get(run));
    worker.map(|worker| format!("[{worker}] ")).unwrap_or_default()
}

fn attempt(outline: &Outline, progress: &Progress) -> String {
    match (progress.is_on_fallback, progress.failed_attempts) {
        (true, _) => tr!("Fallback. ").to_owned(),
        (false, failed @ 1..) if progress.stage != Stage::Prepare => {
            tr!(
                "Attempt %{min} of %{attempts}. ",
                min = (failed + 1).min(outline.attempts),
                attempts = outline.attempts
            )
        }
        _ => String::new(),
    }
}

/// The totals of all the plan's runs, against the plan's ceiling.
pub fn gauges(plan: &StoredPlan) -> Vec<Gauge> {
    let input = plan.state.usage.values().map(|usage| usage.input).fold(0, u64::saturating_add);
    let gauge = |counter| {
        let gauge = Gauge::new(counter, plan.state.total(counter)?, plan.state.ceiling.get(counter));
        Some(gauge.with_usage(input, is_cost_estimated(plan)))
    };
    Counter::ALL.into_iter().filter_map(gauge).collect()
}

fn is_cost_estimated(plan: &StoredPlan) -> bool {
    plan.state.usage.values().any(|usage| usage.is_cost_estimated)
}

pub fn standing(plan: &StoredPlan, rows: &[TaskRow]) -> RunStanding {
    let is_at_work =
        |row: &TaskRow| matches!(row.standing, TaskStanding::Active(_)) && !row.waits_for_reset();
    match &plan.state.ending {
        Some(ending) => RunStanding::Ended(ending.outcome),
        None if !plan.is_live => RunStanding::Lost,
        None if rows.iter().any(TaskRow::needs_a_person) => RunStanding::Paused,
        None if rows.iter().any(TaskRow::waits_for_reset) && !rows.iter().any(is_at_work) => {
            RunStanding::Waiting
        }
        None => RunStanding::Running,
    }
}

/// "3 of 9 merged".
pub fn tally(plan: &StoredPlan) -> String {
    tr!("%{merged} of %{rows} merged", merged = plan.state.queue.merged.len(), rows = plan.state.tasks.len())
}

pub fn id_width(rows: &[TaskRow]) -> usize {
    rows.iter().map(|row| row.outline.id.len()).max().unwrap_or(0)
}
