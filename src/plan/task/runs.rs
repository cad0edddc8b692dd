//! Starts the run of a stage, or resumes an earlier scheduler's run, and counts it towards the plan's ceiling.

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::{ActiveTask, Halted};
use crate::config::Override;
use crate::engine::Stop;
use crate::facts::{Budget, Cause, Counter, Decision, Outcome, PartOf};
use crate::journal::{RunDir, SideFile};
use crate::plan::prompt::Prompt;
use crate::plan::record::{Spent, spent_by, summary_of};
use crate::plan::remote::Placement;
use crate::plan::runner::{Running, log_tail, was_interrupted};
use crate::plan::{PlanState, Stage, TaskEvent};
use crate::state::{StoredRun, before_handoff, handoff};
use crate::text::{Language, MESSAGE_BYTES, redact_and_clip};

/// How many times a stage goes on after its run's host has died, or its worker has stopped or lost the run.
const MAX_BREAKS: usize = 2;

impl ActiveTask<'_> {
    /// The run stays the task's `open_run` until the stage's result is journaled, so a crash cannot lose it.
    pub(super) fn run_agent(
        &self,
        command: &[String],
        budget: &str,
        prompt: impl Fn() -> Result<Prompt>,
    ) -> Result<StoredRun> {
        let budget = &self.shared.plan.budgets[budget];
        let earlier = self.progress.open_run.as_ref().map(|id| self.take_up(self.shared.dir.run(id), budget));
        let mut next = match earlier.transpose()?.flatten() {
            Some(run) if run.status.is_live() || may_be_resumed(&run, budget) => self.resume(&run, budget)?,
            other => other,
        };
        let mut breaks = 0;
        loop {
            if let Some(run) = next.take() {
                self.record_end_of(&run)?;
                self.halt_if_at_ceiling(&run, budget);
                self.check_for_halt()?;
                // On this machine, a signal is a person's wish. On a worker, it is a time limit or a shutdown.
                let is_broken =
                    run.state.ending.is_none() || (run.state.worker().is_some() && was_interrupted(&run));
                if !is_broken || breaks == MAX_BREAKS {
                    return Ok(run);
                }
                breaks += 1;
                next = self.resume(&run, budget)?;
            } else {
                next = self.start(command, budget, &prompt()?)?;
                if next.is_none() {
                    ensure!(
                        breaks < MAX_BREAKS,
                        tr!("its workers have lost every run that was sent to them")
                    );
                    breaks += 1;
                }
            }
        }
    }

    pub(super) fn record_end_of(&self, run: &StoredRun) -> Result<()> {
        self.shared.record_of(&self.task.id, TaskEvent::end_of(run))
    }

    /// The run that an earlier scheduler has left. `None` if it has never started.
    fn take_up(&self, dir: RunDir, budget: &Budget) -> Result<Option<StoredRun>> {
        if Placement::exists_in(&dir) {
            return self.take_up_on_worker(dir, budget);
        }
        Ok(match StoredRun::open(dir.clone()) {
            // A host that has only just started has no journal yet.
            Err(_) if dir.is_alive() => self.follow(Running::adopted(dir), budget).ok(),
            opened => opened.ok(),
        })
    }

    /// `None` if the run's worker has not started it, and never will.
    fn start(&self, command: &[String], budget: &Budget, prompt: &Prompt) -> Result<Option<StoredRun>> {
        self.require_allowance()?;
        // A conflict is resolved where the merge is under way.
        if let Some(pool) = self.shared.pool.as_ref().filter(|_| self.progress.stage != Stage::Resolve) {
            return self.start_on_worker(pool, command, budget, prompt);
        }
        let own = self.budget_for(budget, prompt);
        let runner = &self.shared.runner;
        let dir = RunDir::create(&self.shared.dir.state)?;
        let agent_command = runner.agent_command(command, prompt)?;
        self.shared.record_of(&self.task.id, TaskEvent::RunStarted { run: dir.id.clone() })?;
        self.follow(runner.start(dir, agent_command, own, &self.worktree.folder, self.part_of(None))?, budget)
            .map(Some)
    }

    /// `None` if the run's worker no longer has it.
    fn resume(&self, run: &StoredRun, budget: &Budget) -> Result<Option<StoredRun>> {
        if !run.status.is_live() {
            self.require_allowance()?;
        }
        let overrides = Override::of_ceiling(&self.within_ceiling(budget, &spent_by(&run.state)).ceiling);
        if run.state.worker().is_some() {
            return self.resume_on_worker(run.dir.clone(), overrides, budget);
        }
        self.follow(self.shared.runner.resume(run, overrides, self.part_of(None))?, budget).map(Some)
    }

    /// The budget of a new run.
    pub(super) fn budget_for(&self, budget: &Budget, prompt: &Prompt) -> Budget {
        let mut own = self.within_ceiling(budget, &Spent::new());
        own.task.goal = Some(format!("{}: {}", self.task.id, summary_of(&prompt.own)));
        own
    }

    fn follow(&self, running: Running, budget: &Budget) -> Result<StoredRun> {
        running.follow(|run| self.should_continue(run, budget))
    }

    /// Counts a live run towards the plan's ceiling.
    pub(super) fn should_continue(&self, run: &StoredRun, budget: &Budget) -> bool {
        self.shared.update_spending(&run.dir.id, spent_by(&run.state));
        self.halt_if_at_ceiling(run, budget);
        self.shared.halted().is_none()
    }

    fn halt_if_at_ceiling(&self, run: &StoredRun, budget: &Budget) {
        if let Some(counter) = ceiling_reached_by(run, budget) {
            self.shared.halt_at_ceiling(counter);
        } else if let Some(why) = account_limit_reached_by(run) {
            self.shared.halt(Stop::because(why));
        }
    }

    fn require_allowance(&self) -> Result<()> {
        let Some(counter) = self.shared.with_state(PlanState::exhausted_ceiling) else { return Ok(()) };
        self.shared.halt_at_ceiling(counter);
        Err(Halted.into())
    }

    /// Lowers the budget's ceiling to what is left of the plan's ceiling, so that the run enforces it too.
    fn within_ceiling(&self, budget: &Budget, own: &Spent) -> Budget {
        let mut budget = budget.clone();
        budget.ceiling.lower_to(&self.shared.with_state(|state| state.allowance(own)));
        budget
    }

    pub(super) fn part_of(&self, worker: Option<&str>) -> PartOf {
        let (plan, task) = (Some(self.shared.dir.id.clone()), self.task.id.clone());
        PartOf { plan, task, worker: worker.map(str::to_owned) }
    }
}

/// Whether a run that has no host was ended by something other than its own work.
pub(super) fn may_be_resumed(run: &StoredRun, budget: &Budget) -> bool {
    was_interrupted(run)
        || ceiling_reached_by(run, budget).is_some()
        || account_limit_reached_by(run).is_some()
}

/// The counter on which a run is paused or stopped by the plan's ceiling, not by the ceiling of its `budget`.
fn ceiling_reached_by(run: &StoredRun, budget: &Budget) -> Option<Counter> {
    let state = &run.state;
    let is_held = match &state.ending {
        Some(ending) => ending.outcome == Outcome::Stopped,
        None => state.open_pause().is_some(),
    };
    let pause = if is_held { state.stopping_pause()? } else { return None };
    pause.reasons.iter().find_map(|reason| match reason.cause {
        Cause::Ceiling(counter) if state.ceiling.get(counter) != budget.ceiling.get(counter) => Some(counter),
        Cause::PlanCeiling(counter) => Some(counter),
        _ => None,
    })
}

/// Why a run was stopped, if by a limit that every other task would meet too. That is no failure of the task.
fn account_limit_reached_by(run: &StoredRun) -> Option<String> {
    run.state.ending.as_ref()?;
    let reasons = &run.state.stopping_pause()?.reasons;
    let is_shared = |cause| matches!(cause, Cause::Daily(_) | Cause::Quota(_) | Cause::UsageLimit);
    reasons.iter().find(|reason| is_shared(reason.cause)).map(|reason| reason.message.to_string())
}

/// Why a run did not do its job.
pub struct RunFailure {
    /// For the next attempt.
    pub feedback: String,
    /// No new attempt follows: a person stopped the run, or only a person could have let it continue.
    pub is_final: bool,
}

impl RunFailure {
    /// The feedback without the handoff, for a person to read.
    pub fn reason(&self) -> &str {
        before_handoff(&self.feedback)
    }
}

pub fn run_failure(run: &StoredRun) -> Option<RunFailure> {
    let state = &run.state;
    let (outcome, message) = match &state.ending {
        Some(ending) => (ending.outcome, ending.message.to_string()),
        None => (Outcome::Failed, tr!("supervise was killed before the run ended.").to_owned()),
    };
    if matches!(outcome, Outcome::Done | Outcome::Verified) {
        return None;
    }
    let stop = match state.pauses.last() {
        Some((pause, Some(decided)))
            if decided.decision == Decision::Stop && state.stopping_pause().is_some() =>
        {
            Some((pause, decided))
        }
        _ => None,
    };
    let reasons = stop.into_iter().flat_map(|(pause, _)| &pause.reasons);
    let is_automatic = stop.is_some_and(|(_, decided)| decided.automatic);
    let is_final = outcome == Outcome::Stopped
        && (!is_automatic || reasons.clone().any(|reason| reason.cause.needs_a_person()));
    let why = reasons.map(|reason| reason.message.to_string()).chain([message]).join(" ");
    let details = if state.total(Counter::ToolCalls) > 0 {
        Language::English.write(|| handoff(state))
    } else {
        log_tail(run.dir.errors())
    };
    Some(RunFailure { feedback: redact_and_clip(&format!("{why}\n{details}"), 2 * MESSAGE_BYTES), is_final })
}
