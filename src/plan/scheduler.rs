//! Starts each task when its needs are merged, and decides how the plan ends.

use std::path::PathBuf;
use std::sync::mpsc;
use std::thread::{self, Scope};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::record::{Choice, Ending, spent_by, summary_of};
pub use super::runner::Runner;
use super::runner::Running;
use super::shared::Shared;
use super::state::Status;
use super::{Event, Outline, PlanDir, PlanState, Record, Request, Start, StoredPlan, TaskStanding, task};
use crate::config::plan::Plan;
use crate::engine::Stop;
use crate::facts::{ExitCode, Outcome};
use crate::host::notify;
use crate::journal::Writer;
use crate::os::Interruption;
use crate::report;
use crate::text::{MESSAGE_BYTES, list_first, plural, redact_and_clip};

const TICK: Duration = Duration::from_millis(100);

/// All that a scheduler needs. A detached one reads it from its stdin.
#[derive(Debug, Serialize, Deserialize)]
pub struct Order {
    pub id: String,
    pub file: PathBuf,
    pub plan: Plan,
    pub choice: Choice,
    /// `None` for a resume.
    pub start: Option<Start>,
    pub runner: Runner,
    pub summary: Option<PathBuf>,
}

/// Runs a plan to its end, and returns its exit code. `on_start` is called once it can be opened.
pub fn run(order: Order, on_start: impl FnOnce()) -> Result<ExitCode> {
    let dir = PlanDir::named(&order.runner.dirs.state, &order.id);
    let lock = dir.try_lock()?.with_context(|| format!("{} is running already", dir.id))?;
    let interruption = Interruption::catch_with_hang_up()?;
    let (journal, state) = match &order.start {
        Some(start) => {
            (Writer::create(&dir.journal())?, PlanState { start: start.clone(), ..PlanState::default() })
        }
        None => reopen(&dir)?,
    };
    let (changed, changes) = mpsc::channel();
    let shared = Shared::new(order.plan, dir, order.runner, journal, state, changed);
    order.start.map(|start| shared.record(Record::PlanStarted(start))).transpose()?;
    let tasks = Outline::all_in(&shared.plan);
    stop_outdated_runs(&shared, &tasks)?;
    obey(&shared, Request::take_all(&shared.dir).into_iter().filter(|request| *request != Request::Stop))?;
    let (goal, ceiling) = (summary_of(&shared.plan.goal), shared.plan.ceiling.clone());
    shared.record(Record::Scheduled { file: order.file, goal, ceiling, tasks, choice: order.choice })?;
    on_start();

    thread::scope(|scope| {
        let mut scheduler = Scheduler { shared: &shared, scope, told_of: Vec::new() };
        loop {
            if let Some(signal) = interruption.signal() {
                shared.halt(Stop::for_signal(signal.into()));
            }
            match scheduler.advance() {
                Ok(true) => changes.recv_timeout(TICK).into_iter().chain(changes.try_iter()).for_each(drop),
                Ok(false) => break,
                Err(error) => {
                    break shared.halt(Stop::for_failure(format!("supervise failed: {error:#}.")));
                }
            }
        }
    });
    let ending = shared.look(|state| ending(state, shared.halted()));
    shared.record(Record::PlanEnded(ending.clone()))?;
    let summary = super::report::summary(&StoredPlan::open(shared.dir.clone())?);
    order.summary.map(|path| report::write_json(&summary, &path)).transpose()?;
    drop(lock);
    tell(&shared, "end", &summary);
    Ok(ending.exit_code)
}

struct Scheduler<'scope, 'env> {
    shared: &'env Shared,
    scope: &'scope Scope<'scope, 'env>,
    /// The tasks whose questions the person has been told of.
    told_of: Vec<String>,
}

impl Scheduler<'_, '_> {
    /// Returns whether there is anything left to wait for.
    fn advance(&mut self) -> Result<bool> {
        let shared = self.shared;
        obey(shared, Request::take_all(&shared.dir))?;
        if shared.halted().is_some() {
            return Ok(false);
        }
        // All from one look, or a task that ends meanwhile would seem to leave nothing to do.
        let (active, asking, ready) = shared.look(|state| {
            let with = |is_wanted: fn(&Status) -> bool| {
                let tasks = state.tasks.iter().map(|task| task.id.clone());
                tasks.filter(|task| is_wanted(&state.of(task).status)).collect::<Vec<_>>()
            };
            let mut ready: Vec<_> =
                state.ready().into_iter().map(|task| (task.id.clone(), state.of(&task.id).clone())).collect();
            // A run that outlived the last scheduler is spending already.
            ready.sort_by_key(|(_, progress)| progress.open_run.is_none());
            (
                with(|status| *status == Status::Active).len(),
                with(|status| matches!(status, Status::Asking(_))),
                ready,
            )
        });
        let has_work = active > 0 || !ready.is_empty();
        for (place, (id, progress)) in ready.into_iter().enumerate() {
            let is_alive = || progress.open_run.as_ref().is_some_and(|run| shared.dir.run(run).is_alive());
            if active + place >= shared.plan.parallel && !is_alive() {
                continue;
            }
            let task = shared.plan.task(&id).context("a task that is ready is in the file")?;
            shared.record_of(&id, Event::Entered { stage: progress.stage })?;
            self.scope.spawn(move || task::carry_out(shared, task));
        }
        if shared.runner.is_attended && asking.iter().any(|task| !self.told_of.contains(task)) {
            let summary = super::report::summary(&StoredPlan::open(shared.dir.clone())?);
            self.scope.spawn(move || tell(shared, "pause", &summary));
        }
        self.told_of = asking;
        Ok(has_work || (shared.runner.is_attended && !self.told_of.is_empty()))
    }
}

/// The caller holds the plan's lock.
pub(super) fn reopen(dir: &PlanDir) -> Result<(Writer, PlanState)> {
    let stored = StoredPlan::open(dir.clone())?;
    let Some(length) = stored.sound_length() else {
        bail!("the journal {} is damaged, so what is finished cannot be told", dir.journal().display());
    };
    Ok((Writer::reopen(&dir.journal(), length)?, stored.state))
}

/// Those of tasks that the file has dropped or changed.
fn stop_outdated_runs(shared: &Shared, tasks: &[Outline]) -> Result<()> {
    let progress = shared.look(|state| state.progress.clone());
    for (id, progress) in progress {
        let is_current = tasks.iter().any(|task| task.id == id && !progress.is_outdated_by(task));
        if let Some(run) = progress.open_run.filter(|_| !is_current) {
            let spent =
                Running::adopted(shared.dir.run(&run)).follow(|_| false).map(|run| spent_by(&run.state));
            shared.record_of(&id, Event::RunEnded { run, spent: spent.unwrap_or_default() })?;
        }
    }
    Ok(())
}

fn obey(shared: &Shared, requests: impl IntoIterator<Item = Request>) -> Result<()> {
    for request in requests.into_iter().filter(|request| shared.look(|state| request.check(state).is_ok())) {
        match request {
            Request::Stop => shared.halt(Stop::because("A person stopped the plan.")),
            Request::Accept { task } => shared.record_of(&task, Event::Accepted)?,
            Request::Retry { task, note } => {
                shared.record_of(&task, Event::SentBack { note: redact_and_clip(&note, MESSAGE_BYTES) })?;
            }
        }
    }
    Ok(())
}

fn ending(state: &PlanState, halt: Option<&Stop>) -> Ending {
    let standings = state.standings();
    let those = |key: &str| {
        let ids = state.tasks.iter().zip(&standings).filter(|(_, standing)| standing.key() == key);
        Some(list_first(ids.map(|(task, _)| &task.id), 5)).filter(|ids| !ids.is_empty())
    };
    let merged = standings.iter().filter(|standing| **standing == TaskStanding::Merged).count();
    let remarks =
        [("failed", "Failed"), ("asking", "Waiting for you"), ("blocked", "Blocked"), ("skipped", "Skipped")]
            .map(|(key, label)| those(key).map(|ids| format!(" {label}: {ids}.")).unwrap_or_default());
    let tally = format!(
        "{merged} of {} merged onto {}.{}",
        plural(standings.len() as u64, "task"),
        state.start.branch,
        remarks.concat()
    );
    let (outcome, exit_code) = match halt {
        Some(stop) if !stop.is_decision() || !state.is_complete() => (Outcome::Stopped, stop.exit_code()),
        _ if state.is_complete() => (Outcome::Verified, ExitCode::SUCCESS),
        _ => (Outcome::Stopped, ExitCode::STOPPED),
    };
    Ending {
        outcome,
        exit_code,
        message: halt.map_or(tally.clone(), |stop| {
            format!("{} {tally}", redact_and_clip(&stop.message, MESSAGE_BYTES))
        }),
    }
}

fn tell(shared: &Shared, event: &'static str, summary: &serde_json::Value) {
    if let Some(complaint) =
        shared.runner.notify_command.as_ref().and_then(|command| notify(command, event, summary))
    {
        report::tell(&format!("supervise: warning: {complaint}"));
    }
}
