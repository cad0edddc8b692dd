//! A plan as its journal tells it, and what follows from that. It has no I/O.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use super::record::{Choice, Conflict, Ending, Spent};
use super::{Entry, Event, Graph, Outline, Record, Stage, Start};
use crate::facts::{Counter, Limits};

#[derive(Debug, Clone, Default)]
pub struct PlanState {
    pub start: Start,
    pub started_at: u64,
    pub updated_at: u64,
    pub file: PathBuf,
    pub goal: String,
    pub ceiling: Limits,
    pub choice: Choice,
    /// Those of the file, after any that are merged and have been dropped from it.
    pub tasks: Vec<Outline>,
    pub graph: Graph,
    /// Also for tasks that have been dropped.
    pub progress: BTreeMap<String, Progress>,
    pub spent: BTreeMap<String, Spent>,
    pub ending: Option<Ending>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Progress {
    pub status: Status,
    pub stage: Stage,
    /// `None` until its worktree is set up.
    pub strays: Option<Vec<String>>,
    pub runs: Vec<(String, Stage)>,
    /// The run that the present stage has started.
    pub open_run: Option<String>,
    pub failed_attempts: u32,
    pub is_on_fallback: bool,
    /// What failed last time.
    pub feedback: Option<String>,
    /// The author's last words on the work, and its answer to a review.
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
pub enum Status {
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

/// A task's status, with what its place in the graph makes of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TaskStanding {
    Waiting,
    Ready,
    Active(Stage),
    Asking,
    Merged,
    Failed,
    /// It is optional and has failed, or needs one that has, and nothing required depends on it.
    Skipped,
    /// By the task at this place, which has failed.
    Blocked(usize),
}

impl TaskStanding {
    pub fn key(self) -> &'static str {
        match self {
            Self::Waiting | Self::Ready => "waiting",
            Self::Active(_) => "running",
            Self::Asking => "asking",
            Self::Merged => "merged",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
            Self::Blocked(_) => "blocked",
        }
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

    /// For each of `tasks`.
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
                (Status::Merged { .. }, _) => TaskStanding::Merged,
                (Status::Active, _) => TaskStanding::Active(progress.stage),
                (Status::Asking(_), _) => TaskStanding::Asking,
                (Status::Failed(_), _) if is_required[task] => TaskStanding::Failed,
                (Status::Failed(_), _) => TaskStanding::Skipped,
                (Status::Waiting, Some(obstacle)) => obstacle,
                _ if self.graph.needs(task).all(|need| standings[need] == TaskStanding::Merged) => {
                    TaskStanding::Ready
                }
                _ => TaskStanding::Waiting,
            };
        }
        standings
    }

    /// Critical path first.
    pub fn ready(&self) -> Vec<&Outline> {
        let standings = self.standings();
        let mut ready: Vec<usize> =
            (0..standings.len()).filter(|&task| standings[task] == TaskStanding::Ready).collect();
        ready.sort_by_key(|&task| self.graph.urgency(task));
        ready.into_iter().map(|task| &self.tasks[task]).collect()
    }

    pub fn is_complete(&self) -> bool {
        self.tasks.iter().all(|task| task.optional || self.of(&task.id).is_merged())
    }

    /// Over all runs. `None` if no run could count it.
    pub fn total(&self, counter: Counter) -> Option<u64> {
        let each = self.spent.values().filter_map(|spent| spent.get(&counter).copied());
        each.reduce(if counter == Counter::Retries { u64::max } else { u64::saturating_add })
    }

    /// What the ceiling leaves for a run that has spent this much itself.
    pub fn allowance(&self, own: &Spent) -> Limits {
        let mut allowance = self.ceiling.clone();
        for (counter, ceiling) in self.ceiling.iter().filter(|(counter, _)| *counter != Counter::Retries) {
            let others =
                self.total(counter).unwrap_or(0).saturating_sub(own.get(&counter).copied().unwrap_or(0));
            allowance.set(counter, Some(ceiling.saturating_sub(others)));
        }
        allowance
    }

    pub fn crossed_ceiling(&self) -> Option<Counter> {
        self.ceiling
            .iter()
            .find(|(counter, ceiling)| self.total(*counter) > Some(*ceiling))
            .map(|(counter, _)| counter)
    }

    /// A counter of which nothing is left, and which any run would need.
    pub fn exhausted_ceiling(&self) -> Option<Counter> {
        let is_needed = |counter| !matches!(counter, Counter::Files | Counter::TestRounds | Counter::Retries);
        let is_used_up = |(counter, ceiling): &(Counter, u64)| {
            is_needed(*counter) && self.total(*counter).unwrap_or(0) >= *ceiling
        };
        self.crossed_ceiling().or_else(|| self.ceiling.iter().find(is_used_up).map(|(counter, _)| counter))
    }

    pub fn apply(&mut self, entry: &Entry) {
        self.updated_at = entry.at;
        match &entry.record {
            Record::PlanStarted(start) => (self.start, self.started_at) = (start.clone(), entry.at),
            Record::Scheduled { file, goal, ceiling, tasks, choice } => {
                self.choice = choice.clone();
                (self.file, self.goal, self.ceiling, self.ending) =
                    (file.clone(), goal.clone(), ceiling.clone(), None);
                self.schedule(tasks);
            }
            Record::Task { task, event } => {
                if let Event::RunEnded { run, spent, .. } = event {
                    self.spent.insert(run.clone(), spent.clone());
                }
                self.progress.entry(task.clone()).or_default().apply(event);
            }
            Record::PlanEnded(ending) => self.ending = Some(ending.clone()),
            Record::Unknown => {}
        }
    }

    fn schedule(&mut self, tasks: &[Outline]) {
        let listed: HashSet<&String> = tasks.iter().map(|task| &task.id).collect();
        let mut kept = std::mem::take(&mut self.tasks);
        kept.retain(|task| self.of(&task.id).is_merged() && !listed.contains(&task.id));
        // What they needed no longer matters, and could close a circle with the new file.
        kept.iter_mut().for_each(|task| task.needs.clear());
        self.tasks = [&kept, tasks].concat();
        self.graph = Graph::of(&self.tasks);
        for task in tasks {
            self.progress.entry(task.id.clone()).or_default().take_up(task);
        }
    }
}

impl Progress {
    pub fn is_merged(&self) -> bool {
        matches!(self.status, Status::Merged { .. })
    }

    /// Whether the file now asks for other work than was begun, or for more before it.
    pub fn is_outdated_by(&self, task: &Outline) -> bool {
        self.fingerprint != task.fingerprint || task.needs.iter().any(|need| !self.needs.contains(need))
    }

    fn take_up(&mut self, task: &Outline) {
        let is_outdated = self.is_outdated_by(task);
        (self.fingerprint, self.needs) = (task.fingerprint.clone(), task.needs.clone());
        match self.status {
            Status::Merged { .. } => return,
            _ if is_outdated => {
                self.work_again(None);
                (self.is_on_fallback, self.is_approved) = (false, false);
            }
            // A resume is no answer to a review.
            Status::Asking(_) if self.stage != Stage::Resolve => return,
            Status::Failed(_) => self.is_on_fallback = false,
            _ => {}
        }
        self.is_resolved_by_person &= self.status == Status::Waiting;
        (self.status, self.failed_attempts) = (Status::Waiting, 0);
    }

    fn work_again(&mut self, feedback: Option<String>) {
        self.stage = if self.strays.is_some() { Stage::Work } else { Stage::Prepare };
        (self.feedback, self.open_run, self.objection, self.answer) = (feedback, None, None, None);
    }

    fn apply(&mut self, event: &Event) {
        match event.clone() {
            Event::Entered { stage } => {
                self.open_run.take_if(|_| stage != self.stage);
                (self.status, self.stage) = (Status::Active, stage);
            }
            Event::Conflicted(conflict) => {
                (self.conflict, self.stage, self.is_resolved_by_person) = (conflict, Stage::Resolve, false);
            }
            Event::Prepared { strays } => {
                (self.strays, self.stage, self.is_cleaned) = (Some(strays), Stage::Work, false);
            }
            Event::RunStarted { run } => {
                self.runs.push((run.clone(), self.stage));
                self.open_run = Some(run);
            }
            Event::Worked { message } => {
                if self.stage == Stage::Answer {
                    self.answer = Some(message);
                } else {
                    self.message = message;
                }
                (self.stage, self.open_run) = (Stage::Verify, None);
            }
            Event::AttemptFailed { feedback } => {
                self.failed_attempts += 1;
                self.work_again(Some(feedback));
            }
            Event::SetAside { branch } => self.kept_branches.push(branch),
            Event::Submitted { commit } => self.submitted = commit,
            Event::FellBack => {
                (self.is_on_fallback, self.failed_attempts) = (true, 0);
                self.work_again(None);
            }
            Event::Objected { objection } => {
                (self.objection, self.stage, self.open_run) = (Some(objection), Stage::Answer, None);
            }
            Event::Asked { question } => (self.status, self.open_run) = (Status::Asking(question), None),
            Event::Accepted if self.stage == Stage::Resolve => {
                (self.status, self.is_resolved_by_person) = (Status::Waiting, true);
            }
            Event::Accepted => {
                (self.status, self.stage, self.is_approved, self.failed_attempts) =
                    (Status::Waiting, Stage::Verify, true, 0);
            }
            Event::SentBack { note } => {
                (self.status, self.failed_attempts, self.is_on_fallback) = (Status::Waiting, 0, false);
                let feedback =
                    [self.objection.take().or(self.feedback.take()).unwrap_or_default(), note].join("\n\n");
                self.work_again(Some(feedback.trim().to_owned()).filter(|feedback| !feedback.is_empty()));
            }
            Event::Merged { commit, files } => self.status = Status::Merged { commit, files },
            Event::Failed { reason } => (self.status, self.open_run) = (Status::Failed(reason), None),
            Event::Cleaned => self.is_cleaned = true,
            Event::RunEnded { .. } | Event::Unknown => {}
        }
    }
}
