//! Starts the run of a stage, or resumes an earlier scheduler's run, and counts it towards the plan's ceiling.

use anyhow::Result;
use itertools::Itertools;

use super::{Halted, Worker};
use crate::config::Override;
use crate::engine::Stop;
use crate::facts::{Budget, Cause, Counter, Decision, Outcome, PartOf};
use crate::journal::RunDir;
use crate::plan::prompt::Prompt;
use crate::plan::record::{Spent, UsageDetails, spent_by, summary_of};
use crate::plan::runner::{Running, log_tail, was_interrupted};
use crate::plan::{PlanState, TaskEvent};
use crate::state::{StoredRun, before_handoff, handoff};
use crate::text::{Language, MESSAGE_BYTES, redact_and_clip};

/// How many times a run is resumed if its host dies.
const RESUMES_OF_A_LOST_RUN: usize = 2;

impl Worker<'_> {
    /// The run stays the task's `open_run` until the stage's result is journaled, so a crash cannot lose it.
    pub(super) fn run_agent(
        &self,
        command: &[String],
        budget: &str,
        prompt: impl FnOnce() -> Result<Prompt>,
    ) -> Result<StoredRun> {
        let budget = &self.shared.plan.budgets[budget];
        let earlier = self.progress.open_run.as_ref().and_then(|id| {
            let dir = self.shared.dir.run(id);
            match StoredRun::open(dir.clone()) {
                // A host that has only just started has no journal yet.
                Err(_) if dir.is_alive() => self.follow(Running::adopted(dir), budget).ok(),
                opened => opened.ok(),
            }
        });
        let mut run = match earlier {
            Some(run)
                if run.status.is_live()
                    || was_interrupted(&run)
                    || ceiling_reached_by(&run, budget).is_some()
                    || account_limit_reached_by(&run).is_some() =>
            {
                self.resume(&run, budget)?
            }
            Some(run) => run,
            None => self.start(command, budget, &prompt()?)?,
        };
        for resumes in 0.. {
            let id = run.dir.id.clone();
            let spent = spent_by(&run.state);
            let usage = UsageDetails::of(&run.state);
            self.shared.record_of(&self.task.id, TaskEvent::RunEnded { run: id, spent, usage })?;
            self.halt_if_at_ceiling(&run, budget);
            self.check_for_halt()?;
            if run.state.ending.is_some() || resumes == RESUMES_OF_A_LOST_RUN {
                break;
            }
            run = self.resume(&run, budget)?;
        }
        Ok(run)
    }

    fn start(&self, command: &[String], budget: &Budget, prompt: &Prompt) -> Result<StoredRun> {
        self.require_allowance()?;
        let mut own = self.within_ceiling(budget, &Spent::new());
        own.task.goal = Some(format!("{}: {}", self.task.id, summary_of(&prompt.own)));
        let runner = &self.shared.runner;
        let dir = RunDir::create(&self.shared.dir.state)?;
        let agent_command = runner.agent_command(command, prompt)?;
        self.shared.record_of(&self.task.id, TaskEvent::RunStarted { run: dir.id.clone() })?;
        self.follow(runner.start(dir, agent_command, own, &self.worktree.folder, self.part_of())?, budget)
    }

    fn resume(&self, run: &StoredRun, budget: &Budget) -> Result<StoredRun> {
        if !run.status.is_live() {
            self.require_allowance()?;
        }
        let overrides = Override::of_ceiling(&self.within_ceiling(budget, &spent_by(&run.state)).ceiling);
        self.follow(self.shared.runner.resume(run, overrides, self.part_of())?, budget)
    }

    fn follow(&self, running: Running, budget: &Budget) -> Result<StoredRun> {
        running.follow(|run| {
            self.shared.update_spending(&run.dir.id, spent_by(&run.state));
            self.halt_if_at_ceiling(run, budget);
            self.shared.halted().is_none()
        })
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

    fn part_of(&self) -> PartOf {
        PartOf { plan: Some(self.shared.dir.id.clone()), task: self.task.id.clone() }
    }
}

/// The counter on which a run is paused or stopped by the plan's ceiling, not by the ceiling of its `budget`.
fn ceiling_reached_by(run: &StoredRun, budget: &Budget) -> Option<Counter> {
    let state = &run.state;
    let is_held = match &state.ending {
        Some(ending) => ending.outcome == Outcome::Stopped,
        None => state.open_pause().is_some(),
    };
    let (pause, _) = if is_held { state.pauses.last()? } else { return None };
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
        Some((pause, Some(decided))) if decided.decision == Decision::Stop => Some((pause, decided)),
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
