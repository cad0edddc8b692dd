//! Starts each task when its needs are merged, and decides how the plan ends.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::record::{BudgetOptions, PlanEnding, summary_of};
use super::runner::Running;
use super::shared::Shared;
use super::state::TaskStatus;
use super::{
    Outline, PlanDir, PlanRecord, PlanRequest, PlanStart, PlanState, Stage, StoredPlan, TaskEvent,
    TaskStanding, task,
};
use crate::config::Occasion;
use crate::config::plan::Plan;
use crate::engine::Stop;
use crate::facts::{ExitCode, Outcome};
use crate::host::notify::Notification;
use crate::host::{notify, wall_clock};
use crate::journal::{RunDir, Writer};
use crate::os::Interruption;
use crate::report;
use crate::text::{MESSAGE_BYTES, list_first, redact_and_clip};

pub use super::runner::Runner;

const TICK: Duration = Duration::from_millis(100);
const RECALL_TIME: Duration = Duration::from_secs(10);

/// All that a scheduler needs. A detached scheduler reads this from its stdin.
#[derive(Debug, Serialize, Deserialize)]
pub struct SchedulerSpec {
    pub id: String,
    pub file: PathBuf,
    pub plan: Plan,
    pub choice: BudgetOptions,
    /// `None` for a resume.
    pub start: Option<PlanStart>,
    pub runner: Runner,
    pub summary: Option<PathBuf>,
}

/// Runs a plan to its end, and returns its exit code. `on_start` is called once the journal can be read.
pub fn run(spec: SchedulerSpec, on_start: impl FnOnce()) -> Result<ExitCode> {
    let dir = PlanDir::named(&spec.runner.dirs.state, &spec.id);
    let lock = dir.try_lock()?.with_context(|| tr!("%{run} is running already", run = dir.id))?;
    let interruption = Interruption::catch_with_hang_up()?;
    let (journal, state) = match &spec.start {
        Some(start) => (
            Writer::create(&dir.journal())?,
            PlanState { start: start.clone(), started_at: wall_clock(), ..PlanState::default() },
        ),
        None => reopen(&dir)?,
    };
    let (changed, changes) = mpsc::channel();
    let shared = Shared::new(spec.plan, dir, spec.runner, journal, state, changed);
    if let Some(start) = spec.start {
        shared.record(PlanRecord::PlanStarted(start))?;
    }
    let tasks = Outline::all_in(&shared.plan);
    stop_outdated_runs(&shared, &tasks)?;
    // A request to stop was meant for an earlier scheduler.
    let waiting = PlanRequest::take_all(&shared.dir).into_iter();
    apply_requests(&shared, waiting.filter(|request| *request != PlanRequest::Stop))?;
    let goal = summary_of(&shared.plan.goal);
    let ceiling = shared.plan.ceiling.clone();
    shared.record(PlanRecord::Scheduled { file: spec.file, goal, ceiling, tasks, choice: spec.choice })?;
    on_start();
    let started = Instant::now();

    let has_ended = AtomicBool::new(false);
    thread::scope(|scope| {
        for (task, run) in shared.with_state(|state| abandoned_runs(&shared.dir, state)) {
            let (shared, has_ended) = (&shared, &has_ended);
            // A worker that still does not answer must not delay the plan's end for long.
            let is_cancelled = move || has_ended.load(Ordering::Relaxed) && started.elapsed() > RECALL_TIME;
            scope.spawn(move || task::recall_abandoned(shared, &task, run, &is_cancelled));
        }
        let mut scheduler = Scheduler {
            shared: &shared,
            scope,
            notified_tasks: Vec::new(),
            threads: HashMap::new(),
            is_first_turn: true,
        };
        loop {
            if let Some(signal) = interruption.signal() {
                shared.halt(Stop::for_signal(signal.into()));
            }
            match scheduler.advance() {
                Ok(true) => {
                    // One `advance` handles all the changes that have arrived by now.
                    let _ = changes.recv_timeout(TICK);
                    while changes.try_recv().is_ok() {}
                }
                Ok(false) => break,
                Err(error) => break shared.halt_for_error(&error),
            }
        }
        has_ended.store(true, Ordering::Relaxed);
    });
    let ending = shared.with_state(|state| ending(&shared.plan, state, shared.halted()));
    shared.record(PlanRecord::PlanEnded(ending.clone()))?;
    let summary = super::report::summary(&StoredPlan::open(shared.dir.clone())?);
    if let Some(path) = spec.summary {
        report::write_json(&summary, &path)?;
    }
    drop(lock);
    let has_failed = ending.exit_code != ExitCode::SUCCESS && ending.outcome != Outcome::Stopped;
    let is_long = started.elapsed() >= shared.runner.notifications.long_turn;
    let specific = if has_failed { Some(Occasion::Failure) } else { is_long.then_some(Occasion::LongTurn) };
    let text = tr!(
        "Plan %{plan} has ended. Outcome: %{outcome}.",
        plan = shared.dir.id,
        outcome = ending.outcome.label()
    );
    tell(&shared, specific.into_iter().chain([Occasion::End]), &text, &summary);
    Ok(ending.exit_code)
}

struct Scheduler<'scope, 'env> {
    shared: &'env Shared,
    scope: &'scope Scope<'scope, 'env>,
    /// The tasks whose questions the person has been notified of.
    notified_tasks: Vec<String>,
    /// By task. A task is not started again while its earlier thread still uses its checkouts.
    threads: HashMap<String, ScopedJoinHandle<'scope, ()>>,
    is_first_turn: bool,
}

impl Scheduler<'_, '_> {
    /// Returns whether there is anything left to wait for.
    fn advance(&mut self) -> Result<bool> {
        let shared = self.shared;
        apply_requests(shared, PlanRequest::take_all(&shared.dir))?;
        if shared.halted().is_some() {
            return Ok(false);
        }
        self.threads.retain(|_, thread| !thread.is_finished());
        // One read of the state: between two reads, a task could end and leave its dependants unseen.
        let (has_work, asking, starting) = shared.with_state(|state| {
            let has_work = !state.queue.active.is_empty() || state.ready().next().is_some();
            let asking = state.queue.asking.iter().map(|&task| state.tasks[task].id.clone());
            (has_work, asking.collect::<Vec<_>>(), self.tasks_to_start(state))
        });
        for (id, stage) in starting {
            let task = shared.task(&id).context(tr!("the task %{id} is not in the plan", id))?;
            shared.record_of(&id, TaskEvent::Entered { stage })?;
            self.threads.insert(id, self.scope.spawn(move || task::run_task(shared, task)));
        }
        if shared.runner.is_attended && asking.iter().any(|task| !self.notified_tasks.contains(task)) {
            let summary = super::report::summary(&StoredPlan::open(shared.dir.clone())?);
            let text = tr!("A task of the plan waits for your decision.");
            self.scope.spawn(move || tell(shared, [Occasion::Pause], text, &summary));
        }
        self.notified_tasks = asking;
        Ok(has_work || (shared.runner.is_attended && !self.notified_tasks.is_empty()))
    }

    /// How many more tasks may start.
    fn room(&self, state: &PlanState) -> usize {
        let (parallel, active) = (self.shared.plan.parallel, &state.queue.active);
        if self.shared.pool.is_none() {
            return parallel.saturating_sub(active.len());
        }
        // A worker takes its next task while this machine verifies the last, but no backlog grows here.
        let stages = active.iter().map(|&task| state.of(&state.tasks[task].id).stage);
        let on_workers =
            stages.filter(|stage| !matches!(stage, Stage::Verify | Stage::Merge | Stage::Resolve)).count();
        parallel.saturating_sub(on_workers).min((2 * parallel).saturating_sub(active.len()))
    }

    fn tasks_to_start(&mut self, state: &PlanState) -> Vec<(String, Stage)> {
        let shared = self.shared;
        let mut room = self.room(state);
        let mut starting = Vec::new();
        // A run that outlived the last scheduler is already spending, so its task goes first, and needs no room.
        if std::mem::take(&mut self.is_first_turn) {
            for task in state.ready() {
                let Some(run) = &state.of(&task.id).open_run else { continue };
                if room > 0 || shared.dir.run(run).is_alive() || state.of(&task.id).workers.contains_key(run)
                {
                    starting.push(&task.id);
                    room = room.saturating_sub(1);
                }
            }
        }
        let is_free = |id: &&String| !self.threads.contains_key(*id) && !starting.contains(id);
        let others: Vec<_> = state.ready().map(|task| &task.id).filter(is_free).take(room).collect();
        starting.into_iter().chain(others).map(|id| (id.clone(), state.of(id).stage)).collect()
    }
}

/// The caller holds the plan's lock.
pub(super) fn reopen(dir: &PlanDir) -> Result<(Writer, PlanState)> {
    let stored = StoredPlan::open(dir.clone())?;
    let Some(length) = stored.valid_length() else {
        bail!(tr!(
            "the journal %{journal} is damaged, so the finished tasks are not known",
            journal = dir.journal().display()
        ));
    };
    Ok((Writer::reopen(&dir.journal(), length)?, stored.state))
}

/// Stops the runs of tasks that were changed in the plan's file, or removed from it.
fn stop_outdated_runs(shared: &Shared, tasks: &[Outline]) -> Result<()> {
    let progress = shared.with_state(|state| state.progress.clone());
    for (id, progress) in progress {
        let Some(run) = progress.open_run.clone() else { continue };
        let is_current = tasks.iter().any(|task| task.id == id && !progress.is_outdated_by(task));
        if !is_current
            && !progress.workers.contains_key(&run)
            && let Ok(ended) = Running::adopted(shared.dir.run(&run)).follow(|_| false)
        {
            shared.record_of(&id, TaskEvent::end_of(&ended))?;
        }
    }
    Ok(())
}

/// The runs on workers that no task will follow: a person has retried the task, or has changed it in the plan's file.
fn abandoned_runs(dir: &PlanDir, state: &PlanState) -> Vec<(String, RunDir)> {
    let is_followed = |id: &String, run: &RunDir| {
        state.of(id).open_run.as_ref() == Some(&run.id) && state.tasks.iter().any(|task| task.id == *id)
    };
    let runs = task::uncollected_runs(dir, state).into_iter().map(|(task, run, _)| (task, run));
    runs.filter(|(task, run)| !is_followed(task, run)).collect()
}

fn apply_requests(shared: &Shared, requests: impl IntoIterator<Item = PlanRequest>) -> Result<()> {
    for request in
        requests.into_iter().filter(|request| shared.with_state(|state| request.check(state).is_ok()))
    {
        match request {
            PlanRequest::Stop => shared.halt(Stop::because(tr!("A person stopped the plan."))),
            PlanRequest::Accept { task } => shared.record_of(&task, TaskEvent::Accepted)?,
            PlanRequest::Retry { task, note } => {
                shared
                    .record_of(&task, TaskEvent::SentBack { note: redact_and_clip(&note, MESSAGE_BYTES) })?;
            }
        }
    }
    Ok(())
}

/// The merged tasks that no command has checked, each with whether it has changed any file.
fn unchecked_tasks<'a>(plan: &'a Plan, state: &PlanState) -> Vec<(&'a String, bool)> {
    let has_done_when =
        |budget: &String| plan.budgets.get(budget).is_some_and(|budget| budget.task.done_when.is_some());
    let unchecked = plan
        .tasks
        .iter()
        .filter(|task| plan.verify.is_empty() && task.verify.is_empty() && !has_done_when(&task.budget));
    let merged = unchecked.filter_map(|task| match &state.of(&task.id).status {
        TaskStatus::Merged { files, .. } => Some((&task.id, !files.is_empty())),
        _ => None,
    });
    merged.collect()
}

fn ending(plan: &Plan, state: &PlanState, halt: Option<&Stop>) -> PlanEnding {
    let standings = state.standings();
    let merged = standings.iter().filter(|standing| **standing == TaskStanding::Merged).count();
    let mut tally = tr!(
        "%{merged} of %{tasks} merged onto %{branch}.",
        merged,
        tasks = plural!(standings.len(), "task"),
        branch = state.start.branch
    );
    for (key, label) in [
        ("failed", tr!("Failed")),
        ("asking", tr!("Waiting for you")),
        ("blocked", tr!("Blocked")),
        ("skipped", tr!("Skipped")),
    ] {
        let tasks = state.tasks.iter().zip(&standings).filter(|(_, standing)| standing.key() == key);
        let ids = list_first(tasks.map(|(task, _)| &task.id), 5);
        if !ids.is_empty() {
            tally += &format!(" {label}: {ids}.");
        }
    }
    let unchecked = unchecked_tasks(plan, state);
    let without_work =
        list_first(unchecked.iter().filter(|(_, has_changes)| !has_changes).map(|(id, _)| id), 5);
    if !without_work.is_empty() {
        tally += &tr!(" No file changed and no check ran for: %{without_work}.", without_work);
    }
    // A task may well only read and report, but a whole plan of such tasks has delivered nothing.
    let has_done_nothing = unchecked.len() == merged && unchecked.iter().all(|(_, has_changes)| !has_changes);
    let (outcome, exit_code) = match halt {
        Some(stop) if !stop.is_decision() || !state.is_complete() => (Outcome::Stopped, stop.exit_code()),
        _ if state.is_complete() && has_done_nothing => (Outcome::Unverified, ExitCode::UNVERIFIED),
        _ if state.is_complete() && !unchecked.is_empty() => (Outcome::Done, ExitCode::SUCCESS),
        _ if state.is_complete() => (Outcome::Verified, ExitCode::SUCCESS),
        _ => (Outcome::Stopped, ExitCode::STOPPED),
    };
    let reason =
        halt.map(|stop| redact_and_clip(&stop.message.to_string(), MESSAGE_BYTES) + " ").unwrap_or_default();
    PlanEnding { outcome, exit_code, message: reason + &tally }
}

fn tell(
    shared: &Shared,
    occasions: impl IntoIterator<Item = Occasion>,
    text: &str,
    summary: &serde_json::Value,
) {
    let title = tr!("Plan %{plan}", plan = shared.dir.id);
    let about =
        |occasion| Notification { occasion, title: title.clone(), text: text.to_owned(), pause: None };
    for error in notify::tell(
        &shared.runner.notifications,
        &occasions.into_iter().map(about).collect::<Vec<_>>(),
        summary,
    ) {
        report::print_message(&tr!("supervise: warning: %{error}", error));
    }
}
