//! What the scheduler and its tasks' threads share: the journal, the plan's state, and the reason to halt.

use std::collections::HashMap;
use std::sync::mpsc::Sender;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use anyhow::Result;

use super::record::Spent;
use super::remote::Pool;
use super::runner::Runner;
use super::{Entry, PlanDir, PlanRecord, PlanState, Repository, TaskEvent};
use crate::config::plan::{Plan, Task};
use crate::engine::Stop;
use crate::facts::Counter;
use crate::host::{Lender, PlanCeiling, Terms, wall_clock};
use crate::journal::Writer;
use crate::state::StoredRun;

pub struct Shared {
    pub plan: Plan,
    /// By id, each task's index in `plan`.
    places: HashMap<String, usize>,
    pub dir: PlanDir,
    pub repository: Repository,
    pub runner: Runner,
    /// `None` if the agents work on this machine.
    pub pool: Option<Pool>,
    lender: Mutex<Lender>,
    /// Held from the moment that a task reads the branch's tip until it has moved it.
    pub merging: Mutex<()>,
    journal: Mutex<(Writer, PlanState)>,
    halt: OnceLock<Stop>,
    changes: Sender<()>,
}

impl Shared {
    pub fn new(
        plan: Plan,
        dir: PlanDir,
        mut runner: Runner,
        journal: Writer,
        state: PlanState,
        changes: Sender<()>,
    ) -> Self {
        let ceiling = PlanCeiling { limits: plan.ceiling.clone(), since: state.started_at };
        let lender = Lender::new(&dir.state, ceiling.clone(), plan.parallel);
        // A loan to a worker may be open even when no other task is at work.
        let has_workers =
            plan.machines.is_some() || state.progress.values().any(|task| !task.workers.is_empty());
        if (plan.parallel > 1 || has_workers) && !plan.ceiling.is_empty() {
            runner.shared_ceiling = Some(ceiling);
        }
        Self {
            pool: Pool::of(&plan, &dir.id, state.started_at),
            lender: Mutex::new(lender),
            places: plan.tasks.iter().map(|task| task.id.clone()).zip(0..).collect(),
            plan,
            dir,
            repository: Repository::at(&state.start.root),
            runner,
            merging: Mutex::new(()),
            journal: Mutex::new((journal, state)),
            halt: OnceLock::new(),
            changes,
        }
    }

    pub fn task(&self, id: &str) -> Option<&Task> {
        self.places.get(id).map(|&place| &self.plan.tasks[place])
    }

    pub fn with_state<T>(&self, read: impl FnOnce(&PlanState) -> T) -> T {
        read(&self.lock().1)
    }

    pub fn record(&self, record: PlanRecord) -> Result<()> {
        self.record_if(|_| true, record).map(drop)
    }

    /// Returns whether the state met the condition. No other record comes between the two.
    pub fn record_if(&self, condition: impl FnOnce(&PlanState) -> bool, record: PlanRecord) -> Result<bool> {
        let entry = Entry { at: wall_clock(), record };
        let (journal, state) = &mut *self.lock();
        if !condition(state) {
            return Ok(false);
        }
        // If a crash loses a stage's record, the stage is repeated. A lost run would never be counted.
        let must_be_durable = !matches!(
            entry.record,
            PlanRecord::Task {
                event: TaskEvent::Entered { .. }
                    | TaskEvent::Prepared { .. }
                    | TaskEvent::Reported { .. }
                    | TaskEvent::Cleaned,
                ..
            }
        );
        journal.append_as(std::slice::from_ref(&entry), must_be_durable)?;
        state.apply(&entry);
        let _ = self.changes.send(());
        Ok(true)
    }

    pub fn record_of(&self, task: &str, event: TaskEvent) -> Result<()> {
        self.record(PlanRecord::Task { task: task.to_owned(), event })
    }

    /// Counts a live run towards the ceiling.
    pub fn update_spending(&self, run: &str, spent: Spent) {
        let mut journal = self.lock();
        journal.1.spent.set(run, spent);
        let crossed = journal.1.crossed_ceiling();
        drop(journal);
        if let Some(counter) = crossed {
            self.halt_at_ceiling(counter);
        }
    }

    /// `None` if the plan has reached its ceiling, and so is halting.
    pub fn terms_for(&self, run: &StoredRun) -> Result<Option<Terms>> {
        let total = |state: &PlanState| {
            Counter::ALL.into_iter().filter_map(|it| Some((it, state.total(it)?))).collect()
        };
        let mut lender = self.lender.lock().unwrap_or_else(PoisonError::into_inner);
        let terms = lender.terms_for(run, &self.with_state(total))?;
        Ok(terms.map_err(|counter| self.halt_at_ceiling(counter)).ok())
    }

    pub fn halt_at_ceiling(&self, counter: Counter) {
        let key = counter.key();
        let ceiling = counter.format(self.plan.ceiling.get(counter).unwrap_or(0));
        self.halt(Stop::because(tr!(
            "The plan has reached its ceiling on %{key}, %{ceiling}. Raise `ceiling.%{key}` to go on.",
            key,
            ceiling
        )));
    }

    pub fn halt_for_error(&self, error: &anyhow::Error) {
        self.halt(Stop::for_failure(tr!("supervise failed: %{error}.", error = format!("{error:#}"))));
    }

    /// Only the first reason is kept.
    pub fn halt(&self, stop: Stop) {
        let _ = self.halt.set(stop);
    }

    pub fn halted(&self) -> Option<&Stop> {
        self.halt.get()
    }

    fn lock(&self) -> MutexGuard<'_, (Writer, PlanState)> {
        self.journal.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
