//! The state of a plan, built from its journal. There is no I/O here.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;

use super::queue::Queue;
use super::record::{BudgetOptions, Conflict, PlanEnding, Spent, UsageDetails};
use super::totals::Totals;
use super::{Entry, Graph, Outline, PlanRecord, PlanStart, Stage, TaskEvent};
use crate::facts::budget::Unit;
use crate::facts::{Counter, Limits};

#[derive(Debug, Clone, Default)]
pub struct PlanState {
    pub start: PlanStart,
    pub started_at: u64,
    pub updated_at: u64,
    pub file: PathBuf,
    pub goal: String,
    pub ceiling: Limits,
    pub choice: BudgetOptions,
    /// The merged tasks that are no longer in the file, then the file's tasks.
    pub tasks: Vec<Outline>,
    pub graph: Graph,
    pub queue: Queue,
    /// By task id, including tasks that are no longer in the file.
    pub progress: BTreeMap<String, Progress>,
    pub spent: Totals,
    pub usage: BTreeMap<String, UsageDetails>,
    pub ending: Option<PlanEnding>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Progress {
    pub status: TaskStatus,
    pub stage: Stage,
    /// `None` until the task's worktree is set up.
    pub untracked_setup_files: Option<Vec<String>>,
    pub runs: Vec<(String, Stage)>,
    /// The run that the present stage has started.
    pub open_run: Option<String>,
    /// The worker of each run that has had one.
    pub workers: BTreeMap<String, String>,
    pub is_for_worker: bool,
    /// Shown while the stage has no live run.
    pub news: Option<String>,
    /// Each as `WORKER:FOLDER`.
    pub left_on_workers: BTreeSet<String>,
    pub failed_attempts: u32,
    pub is_on_fallback: bool,
    /// What failed last time.
    pub feedback: Option<String>,
    /// The last message of the task's agent about its work. Its reply to a review is in `answer`.
    pub message: String,
    /// The commit that is in review.
    pub submitted: String,
    pub objection: Option<String>,
    pub answer: Option<String>,
    /// A person has overruled the review.
    pub is_approved: bool,
    pub conflict: Conflict,
    pub is_resolved_by_person: bool,
    pub kept_branches: Vec<String>,
    pub is_cleaned: bool,
    fingerprint: String,
    needs: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum TaskStatus {
    #[default]
    Waiting,
    Active,
    Asking(String),
    Failed(String),
    Merged {
        commit: String,
        files: Vec<String>,
    },
}

/// A task's status, refined by the status of the tasks around it in the graph.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum TaskStanding {
    Waiting,
    #[strum(serialize = "waiting")]
    Ready,
    #[strum(serialize = "running")]
    Active(Stage),
    Asking,
    Merged,
    Failed,
    /// An optional task that has failed or needs a skipped task. No required task depends on it.
    Skipped,
    /// Blocked by the failed task at this index.
    Blocked(usize),
}

impl TaskStanding {
    pub fn key(self) -> &'static str {
        self.into()
    }
}

impl PlanState {
    pub fn of(&self, task: &str) -> &Progress {
        static NONE: std::sync::LazyLock<Progress> = std::sync::LazyLock::new(Progress::default);
        self.progress.get(task).unwrap_or(&NONE)
    }

    pub fn merged(&self) -> HashSet<String> {
        self.progress.iter().filter(|(_, progress)| progress.is_merged()).map(|(id, _)| id.clone()).collect()
    }

    /// One standing for each of `tasks`, in the same order.
    pub fn standings(&self) -> Vec<TaskStanding> {
        let mut is_required = vec![false; self.tasks.len()];
        for &task in self.graph.order.iter().rev() {
            is_required[task] =
                !self.tasks[task].optional || self.graph.dependants(task).any(|next| is_required[next]);
        }
        let mut standings = vec![TaskStanding::Waiting; self.tasks.len()];
        for &task in &self.graph.order {
            let progress = self.of(&self.tasks[task].id);
            let obstacle = self.graph.needs(task).find_map(|need| match standings[need] {
                TaskStanding::Failed => Some(TaskStanding::Blocked(need)),
                passed_on @ (TaskStanding::Blocked(_) | TaskStanding::Skipped) => Some(passed_on),
                _ => None,
            });
            standings[task] = match (&progress.status, obstacle) {
                (TaskStatus::Merged { .. }, _) => TaskStanding::Merged,
                (TaskStatus::Active, _) => TaskStanding::Active(progress.stage),
                (TaskStatus::Asking(_), _) => TaskStanding::Asking,
                (TaskStatus::Failed(_), _) if is_required[task] => TaskStanding::Failed,
                (TaskStatus::Failed(_), _) => TaskStanding::Skipped,
                (TaskStatus::Waiting, Some(obstacle)) => obstacle,
                _ if self.graph.needs(task).all(|need| standings[need] == TaskStanding::Merged) => {
                    TaskStanding::Ready
                }
                _ => TaskStanding::Waiting,
            };
        }
        standings
    }

    /// The tasks that can start, with the critical path first.
    pub fn ready(&self) -> impl Iterator<Item = &Outline> {
        self.queue.ready().map(|task| &self.tasks[task])
    }

    pub fn is_complete(&self) -> bool {
        self.tasks.iter().all(|task| task.optional || self.of(&task.id).is_merged())
    }

    pub fn total(&self, counter: Counter) -> Option<u64> {
        self.spent.get(counter)
    }

    /// What the plan's ceiling allows a run that has already spent `own`.
    pub fn allowance(&self, own: &Spent) -> Limits {
        let mut allowance = self.ceiling.clone();
        for (counter, ceiling) in self.ceiling.iter().filter(|(counter, _)| !counter.is_level()) {
            let others =
                self.total(counter).unwrap_or(0).saturating_sub(own.get(&counter).copied().unwrap_or(0));
            allowance.set(counter, Some(ceiling.saturating_sub(others)));
        }
        allowance
    }

    pub fn crossed_ceiling(&self) -> Option<Counter> {
        let is_crossed = |(counter, ceiling): &(Counter, u64)| self.total(*counter) > Some(*ceiling);
        self.ceiling.iter().find(is_crossed).map(|(counter, _)| counter)
    }

    /// A counter that has crossed its ceiling, or has reached it and is one that every run spends.
    pub fn exhausted_ceiling(&self) -> Option<Counter> {
        let is_needed = |counter: Counter| {
            counter.unit() != Unit::Count
                || matches!(counter, Counter::Steps | Counter::ToolCalls | Counter::Requests)
        };
        let is_used_up = |(counter, ceiling): &(Counter, u64)| {
            is_needed(*counter) && self.total(*counter).unwrap_or(0) >= *ceiling
        };
        self.crossed_ceiling().or_else(|| self.ceiling.iter().find(is_used_up).map(|(counter, _)| counter))
    }

    pub fn apply(&mut self, entry: &Entry) {
        self.updated_at = entry.at;
        match &entry.record {
            PlanRecord::PlanStarted(start) => {
                self.start = start.clone();
                self.started_at = entry.at;
            }
            PlanRecord::Scheduled { file, goal, ceiling, tasks, choice } => {
                self.choice = choice.clone();
                self.file = file.clone();
                self.goal = goal.clone();
                self.ceiling = ceiling.clone();
                self.ending = None;
                self.schedule(tasks);
            }
            PlanRecord::Task { task, event } => {
                if let TaskEvent::RunEnded { run, spent, usage } = event {
                    self.usage.insert(run.clone(), *usage);
                    self.spent.set(run, spent.clone());
                }
                let progress = self.progress.entry(task.clone()).or_default();
                progress.apply(event);
                self.queue.update(task, &progress.status, &self.graph);
            }
            PlanRecord::PlanEnded(ending) => self.ending = Some(ending.clone()),
            PlanRecord::Unknown => {}
        }
    }

    fn schedule(&mut self, tasks: &[Outline]) {
        let listed: HashSet<&String> = tasks.iter().map(|task| &task.id).collect();
        let mut kept = std::mem::take(&mut self.tasks);
        kept.retain(|task| self.of(&task.id).is_merged() && !listed.contains(&task.id));
        // Their needs no longer matter, and could form a cycle with the new file's tasks.
        for task in &mut kept {
            task.needs.clear();
        }
        self.tasks = [&kept, tasks].concat();
        self.graph = Graph::of(&self.tasks);
        for task in tasks {
            self.progress.entry(task.id.clone()).or_default().reschedule(task);
        }
        self.queue = Queue::new(&self.tasks, &self.graph, |task| &self.of(task).status);
    }
}

impl Progress {
    pub fn is_merged(&self) -> bool {
        matches!(self.status, TaskStatus::Merged { .. })
    }

    /// Whether the task's prompt or agent has changed since the work began, or the task has a new need.
    pub fn is_outdated_by(&self, task: &Outline) -> bool {
        self.fingerprint != task.fingerprint || task.needs.iter().any(|need| !self.needs.contains(need))
    }

    /// Prepares the task for a new scheduler.
    fn reschedule(&mut self, task: &Outline) {
        let is_outdated = self.is_outdated_by(task);
        self.fingerprint = task.fingerprint.clone();
        self.needs = task.needs.clone();
        match self.status {
            TaskStatus::Merged { .. } => return,
            _ if is_outdated => {
                self.work_again(None);
                self.is_on_fallback = false;
                self.is_approved = false;
            }
            // A resume does not answer a reviewer's objection.
            TaskStatus::Asking(_) if self.stage != Stage::Resolve && self.open_run.is_none() => return,
            TaskStatus::Failed(_) => self.is_on_fallback = false,
            _ => {}
        }
        self.is_resolved_by_person &= self.status == TaskStatus::Waiting;
        self.status = TaskStatus::Waiting;
        self.failed_attempts = 0;
    }

    fn work_again(&mut self, feedback: Option<String>) {
        self.stage = if self.untracked_setup_files.is_some() { Stage::Work } else { Stage::Prepare };
        self.feedback = feedback;
        self.open_run = None;
        self.objection = None;
        self.answer = None;
    }

    fn apply(&mut self, event: &TaskEvent) {
        self.news = None;
        match event.clone() {
            TaskEvent::Placed { worker } => {
                self.workers.extend(self.open_run.clone().map(|run| (run, worker)));
            }
            TaskEvent::Reported { news } => self.news = Some(news),
            TaskEvent::Overdue { question } => self.status = TaskStatus::Asking(question),
            TaskEvent::LeftOnWorker { checkout } => drop(self.left_on_workers.insert(checkout)),
            TaskEvent::Entered { stage } => {
                if stage != self.stage {
                    self.open_run = None;
                }
                self.status = TaskStatus::Active;
                self.stage = stage;
            }
            TaskEvent::Conflicted(conflict) => {
                self.conflict = conflict;
                self.stage = Stage::Resolve;
                self.is_resolved_by_person = false;
            }
            TaskEvent::Prepared { untracked_setup_files, is_for_worker } => {
                self.is_for_worker = is_for_worker;
                self.untracked_setup_files = Some(untracked_setup_files);
                self.stage = Stage::Work;
                self.is_cleaned = false;
            }
            TaskEvent::RunStarted { run } => {
                self.runs.push((run.clone(), self.stage));
                self.open_run = Some(run);
            }
            TaskEvent::Worked { message } => {
                if self.stage == Stage::Answer {
                    self.answer = Some(message);
                } else {
                    self.message = message;
                }
                self.stage = Stage::Verify;
                self.open_run = None;
            }
            TaskEvent::AttemptFailed { feedback } => {
                self.failed_attempts += 1;
                self.work_again(Some(feedback));
            }
            TaskEvent::SetAside { branch } => self.kept_branches.push(branch),
            TaskEvent::Submitted { commit } => self.submitted = commit,
            TaskEvent::FellBack => {
                self.is_on_fallback = true;
                self.failed_attempts = 0;
                self.work_again(None);
            }
            TaskEvent::Objected { objection } => {
                self.objection = Some(objection);
                self.stage = Stage::Answer;
                self.open_run = None;
            }
            TaskEvent::Asked { question } => {
                self.status = TaskStatus::Asking(question);
                self.open_run = None;
            }
            TaskEvent::Accepted if self.stage == Stage::Resolve => {
                self.status = TaskStatus::Waiting;
                self.is_resolved_by_person = true;
            }
            TaskEvent::Accepted => {
                self.status = TaskStatus::Waiting;
                self.stage = Stage::Verify;
                self.is_approved = true;
                self.open_run = None;
                self.failed_attempts = 0;
            }
            TaskEvent::SentBack { note } => {
                self.status = TaskStatus::Waiting;
                self.failed_attempts = 0;
                self.is_on_fallback = false;
                let feedback =
                    [self.objection.take().or(self.feedback.take()).unwrap_or_default(), note].join("\n\n");
                self.work_again(Some(feedback.trim().to_owned()).filter(|feedback| !feedback.is_empty()));
            }
            TaskEvent::Merged { commit, files } => self.status = TaskStatus::Merged { commit, files },
            TaskEvent::Failed { reason } => {
                self.status = TaskStatus::Failed(reason);
                self.open_run = None;
            }
            TaskEvent::Cleaned => self.is_cleaned = true,
            TaskEvent::RunEnded { .. } | TaskEvent::Unknown => {}
        }
    }
}
