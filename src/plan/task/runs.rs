//! A stage's run: started, or taken up from an earlier scheduler, and counted towards the ceiling.

use anyhow::Result;

use super::{Halted, Worker};
use crate::config::Override;
use crate::facts::{Budget, Cause, Counter, Decision, Outcome, PartOf};
use crate::journal::RunDir;
use crate::plan::prompt::Prompt;
use crate::plan::record::{Spent, spent_by, summary_of};
use crate::plan::runner::{Running, broke_off, end_of};
use crate::plan::{Event, PlanState};
use crate::state::{StoredRun, before_handoff, handoff};
use crate::text::{MESSAGE_BYTES, redact_and_clip};

/// How often a run whose host dies under us is resumed.
const RESUMES_OF_A_LOST_RUN: usize = 2;

impl Worker<'_> {
    /// The run stays the task's open one until the stage's own record, so that its result is never lost.
    pub(super) fn run_agent(
        &self,
        command: &[String],
        budget: &str,
        prompt: impl FnOnce() -> Result<Prompt>,
    ) -> Result<StoredRun> {
        let budget = &self.shared.plan.budgets[budget];
        let earlier = self.progress.open_run.as_ref().and_then(|id| {
            let dir = self.shared.dir.run(id);
            // A host that has only just started has no journal yet.
            StoredRun::open(dir.clone())
                .ok()
                .or_else(|| dir.is_alive().then(|| self.follow(Running::adopted(dir), budget).ok())?)
        });
        let mut run = match earlier {
            Some(run)
                if run.status.is_live() || broke_off(&run) || ceiling_reached_by(&run, budget).is_some() =>
            {
                self.take_up(&run, budget)?
            }
            Some(run) => run,
            None => self.start(command, budget, &prompt()?)?,
        };
        for resumes in 0.. {
            let (id, spent) = (run.dir.id.clone(), spent_by(&run.state));
            self.shared.record_of(&self.task.id, Event::RunEnded { run: id, spent })?;
            ceiling_reached_by(&run, budget).inspect(|counter| self.shared.halt_at_ceiling(*counter));
            self.check_for_halt()?;
            if run.state.ending.is_some() || resumes == RESUMES_OF_A_LOST_RUN {
                break;
            }
            run = self.take_up(&run, budget)?;
        }
        Ok(run)
    }

    fn start(&self, command: &[String], budget: &Budget, prompt: &Prompt) -> Result<StoredRun> {
        self.require_allowance()?;
        let mut own = self.within_ceiling(budget, &Spent::new());
        own.task.goal = Some(format!("{}: {}", self.task.id, summary_of(&prompt.own)));
        let (runner, dir) = (&self.shared.runner, RunDir::create(&self.shared.dir.state)?);
        let given = runner.given(command, prompt)?;
        self.shared.record_of(&self.task.id, Event::RunStarted { run: dir.id.clone() })?;
        self.follow(runner.start(dir, given, own, &self.worktree.folder, self.part_of())?, budget)
    }

    fn take_up(&self, run: &StoredRun, budget: &Budget) -> Result<StoredRun> {
        if !run.status.is_live() {
            self.require_allowance()?;
        }
        let overrides = Override::of_ceiling(&self.within_ceiling(budget, &spent_by(&run.state)).ceiling);
        self.follow(self.shared.runner.take_up(run, overrides, self.part_of())?, budget)
    }

    fn follow(&self, running: Running, budget: &Budget) -> Result<StoredRun> {
        running.follow(|run| {
            self.shared.note_spending(&run.dir.id, spent_by(&run.state));
            ceiling_reached_by(run, budget).inspect(|counter| self.shared.halt_at_ceiling(*counter));
            self.shared.halted().is_none()
        })
    }

    fn require_allowance(&self) -> Result<()> {
        let Some(counter) = self.shared.look(PlanState::exhausted_ceiling) else { return Ok(()) };
        self.shared.halt_at_ceiling(counter);
        Err(Halted.into())
    }

    /// A run holds itself to what was left of the plan's ceiling when it started.
    fn within_ceiling(&self, budget: &Budget, own: &Spent) -> Budget {
        let mut budget = budget.clone();
        budget.ceiling.lower_to(&self.shared.look(|state| state.allowance(own)));
        budget
    }

    fn part_of(&self) -> PartOf {
        PartOf { plan: Some(self.shared.dir.id.clone()), task: self.task.id.clone() }
    }
}

/// The counter on which the plan's ceiling, and not that of its own `budget`, has held a run.
fn ceiling_reached_by(run: &StoredRun, budget: &Budget) -> Option<Counter> {
    let state = &run.state;
    let is_held = state
        .ending
        .as_ref()
        .map_or(state.open_pause().is_some(), |ending| ending.outcome == Outcome::Stopped);
    let (pause, _) = state.pauses.last().filter(|_| is_held)?;
    pause.reasons.iter().find_map(|reason| match reason.cause {
        Cause::Ceiling(counter) if state.ceiling.get(counter) != budget.ceiling.get(counter) => Some(counter),
        _ => None,
    })
}

/// Why a run did not do its job.
pub struct Shortfall {
    /// For the next attempt.
    pub feedback: String,
    /// A person stopped it, or only a person could let it go on.
    pub is_final: bool,
}

impl Shortfall {
    /// For a person.
    pub fn reason(&self) -> &str {
        before_handoff(&self.feedback)
    }
}

pub fn shortfall(run: &StoredRun) -> Option<Shortfall> {
    let state = &run.state;
    let (outcome, message) = state
        .ending
        .as_ref()
        .map_or((Outcome::Failed, "The run's host died."), |ending| (ending.outcome, &ending.message));
    if matches!(outcome, Outcome::Done | Outcome::Verified) {
        return None;
    }
    let last_pause = state
        .pauses
        .last()
        .filter(|(_, decided)| decided.as_ref().is_some_and(|decided| decided.decision == Decision::Stop));
    let reasons = last_pause.into_iter().flat_map(|(pause, _)| &pause.reasons);
    let is_automatic =
        last_pause.is_some_and(|(_, decided)| decided.as_ref().is_some_and(|decided| decided.automatic));
    let is_final = outcome == Outcome::Stopped
        && (!is_automatic || reasons.clone().any(|reason| reason.cause.needs_a_person()));
    let why: Vec<&str> = reasons.map(|reason| reason.message.as_str()).chain([message]).collect();
    let details = if state.total(Counter::ToolCalls) > 0 { handoff(state) } else { end_of(run.dir.errors()) };
    Some(Shortfall {
        feedback: redact_and_clip(&format!("{}\n{details}", why.join(" ")), 2 * MESSAGE_BYTES),
        is_final,
    })
}
