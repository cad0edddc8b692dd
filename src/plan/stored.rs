//! Where plans are kept, and a plan read from its journal together with its live runs.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::record::spent_by;
use super::{Entry, PlanState};
use crate::journal::{Reader, RunDir};
use crate::state::StoredRun;

const FOLDER: &str = "plans";

/// A plan's folder has a journal and a lock as a run's has, and holds its worktrees.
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
        Ok(RunDir::all_in(&state.join(FOLDER))?
            .into_iter()
            .map(|dir| Self { dir, state: state.to_owned() })
            .collect())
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
    /// Whether a scheduler holds it.
    pub is_live: bool,
    /// By task, the run that its present stage has started.
    pub open_runs: BTreeMap<String, StoredRun>,
    reader: Reader,
}

impl StoredPlan {
    pub fn open(dir: PlanDir) -> Result<Self> {
        let reader = Reader::open(&dir.journal())?;
        let mut plan =
            Self { dir, state: PlanState::default(), is_live: false, open_runs: BTreeMap::new(), reader };
        plan.refresh()?;
        if plan.state.start.plan.is_empty() {
            bail!("the journal {} does not begin with the start of a plan", plan.dir.journal().display());
        }
        Ok(plan)
    }

    /// Reads what has been journaled since, and returns it.
    pub fn refresh(&mut self) -> Result<Vec<Entry>> {
        // The lock comes first: a scheduler that ends meanwhile has journaled its end by then.
        let is_held = self.dir.is_alive();
        let entries: Vec<Entry> =
            std::iter::from_fn(|| self.reader.next_as().transpose()).collect::<Result<_>>()?;
        entries.iter().for_each(|entry| self.state.apply(entry));
        self.is_live = is_held && self.state.ending.is_none();

        let mut before = std::mem::take(&mut self.open_runs);
        for (task, id) in self
            .state
            .progress
            .iter()
            .filter_map(|(task, progress)| Some((task, progress.open_run.as_ref()?)))
        {
            let known = before.remove(task).filter(|run| run.dir.id == *id);
            let run = known.and_then(|mut run| run.refresh().is_ok().then_some(run));
            // One that has only just been started has no journal yet.
            if let Some(run) = run.or_else(|| StoredRun::open(self.dir.run(id)).ok()) {
                self.state.spent.insert(id.clone(), spent_by(&run.state));
                self.open_runs.insert(task.clone(), run);
            }
        }
        Ok(entries)
    }

    pub fn sound_length(&self) -> Option<u64> {
        (!self.reader.has_gap()).then(|| self.reader.sound_length())
    }
}
