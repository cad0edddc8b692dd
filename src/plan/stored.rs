//! Where plans are kept, and a plan read from its journal together with its live runs.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::record::{UsageDetails, spent_by};
use super::{Entry, PlanRecord, PlanState, TaskEvent};
use crate::journal::{Reader, RunDir};
use crate::state::StoredRun;

const FOLDER: &str = "plans";

/// A plan's folder. Like a run's folder, it has a journal and a lock. It also holds the worktrees.
#[derive(Debug, Clone)]
pub struct PlanDir {
    dir: RunDir,
    pub state: PathBuf,
}

impl Deref for PlanDir {
    type Target = RunDir;

    fn deref(&self) -> &RunDir {
        &self.dir
    }
}

impl PlanDir {
    /// No run's id has a hyphen.
    pub const PREFIX: &str = "plan-";

    pub fn create(state: &Path) -> Result<Self> {
        Ok(Self { dir: RunDir::create_in(&state.join(FOLDER), Self::PREFIX)?, state: state.to_owned() })
    }

    pub fn named(state: &Path, id: &str) -> Self {
        Self { dir: RunDir::within(&state.join(FOLDER), id), state: state.to_owned() }
    }

    pub fn all(state: &Path) -> Result<Vec<Self>> {
        let dirs = RunDir::all_in(&state.join(FOLDER))?;
        Ok(dirs.into_iter().map(|dir| Self { dir, state: state.to_owned() }).collect())
    }

    pub fn worktree(&self, task: &str) -> PathBuf {
        self.path.join("worktrees").join(task)
    }

    pub fn clean_checkout(&self, task: &str) -> PathBuf {
        self.path.join("checks").join(task)
    }

    pub fn branch(&self, task: &str) -> String {
        format!("{}/{task}", self.id)
    }

    pub fn run(&self, id: &str) -> RunDir {
        RunDir::named(&self.state, id)
    }
}

pub struct StoredPlan {
    pub dir: PlanDir,
    pub state: PlanState,
    /// Whether a scheduler holds the plan's lock.
    pub is_live: bool,
    /// By task id, the run that the task's current stage has started.
    pub open_runs: BTreeMap<String, StoredRun>,
    /// The tasks that have an open run, so that a refresh need not look at every task.
    tasks_with_runs: BTreeSet<String>,
    reader: Reader,
}

impl StoredPlan {
    pub fn open(dir: PlanDir) -> Result<Self> {
        let reader = Reader::open(&dir.journal())?;
        let mut plan = Self {
            dir,
            state: PlanState::default(),
            is_live: false,
            open_runs: BTreeMap::new(),
            tasks_with_runs: BTreeSet::new(),
            reader,
        };
        plan.refresh()?;
        if plan.state.start.plan.is_empty() {
            bail!(tr!(
                "the journal %{journal} does not begin with the start of a plan",
                journal = plan.dir.journal().display()
            ));
        }
        Ok(plan)
    }

    /// Reads the new entries of the journal, and returns them.
    pub fn refresh(&mut self) -> Result<Vec<Entry>> {
        // The lock comes first: a scheduler that ends meanwhile has journaled its end by then.
        let is_held = self.dir.is_alive();
        let entries: Vec<Entry> =
            std::iter::from_fn(|| self.reader.next_as().transpose()).collect::<Result<_>>()?;
        for entry in &entries {
            self.state.apply(entry);
        }
        self.is_live = is_held && self.state.ending.is_none();

        let mut before = std::mem::take(&mut self.open_runs);
        for entry in &entries {
            if let PlanRecord::Task { task, event: TaskEvent::RunStarted { .. } } = &entry.record {
                self.tasks_with_runs.insert(task.clone());
            }
        }
        self.tasks_with_runs.retain(|task| self.state.of(task).open_run.is_some());
        for task in &self.tasks_with_runs {
            let Some(id) = &self.state.of(task).open_run.clone() else { continue };
            let known = before.remove(task).filter(|run| run.dir.id == *id);
            let run = known.and_then(|mut run| run.refresh().is_ok().then_some(run));
            // A run that has only just started has no journal yet.
            if let Some(run) = run.or_else(|| StoredRun::open(self.dir.run(id)).ok()) {
                self.state.spent.set(id, spent_by(&run.state));
                self.state.usage.insert(id.clone(), UsageDetails::of(&run.state));
                self.open_runs.insert(task.clone(), run);
            }
        }
        Ok(entries)
    }

    pub fn valid_length(&self) -> Option<u64> {
        (!self.reader.has_gap()).then(|| self.reader.valid_length())
    }
}
