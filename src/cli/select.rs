//! Finds the run that a command means.

use std::cmp::Reverse;
use std::env;

use anyhow::Result;

use super::error::Hinted;
use crate::config::Dirs;
use crate::journal::RunDir;
use crate::report::{StoredRun, listing, tell};
use crate::workspace::find_root;

#[derive(clap::Args)]
pub struct Choice {
    /// A run's id, or the start of it [default: the latest run in this repository]
    run: Option<String>,
}

/// The runs that can be read, newest first. A damaged one does not hide the rest.
pub fn load(runs: impl IntoIterator<Item = RunDir>) -> Vec<StoredRun> {
    let opened = runs
        .into_iter()
        .map(|dir| StoredRun::open(dir).inspect_err(|error| tell(&format!("warning: {error:#}"))));
    let mut runs: Vec<StoredRun> = opened.flatten().collect();
    runs.sort_by_key(|run| Reverse(run.state.started_at));
    runs
}

impl Choice {
    pub fn latest(&self, dirs: &Dirs) -> Result<StoredRun> {
        Ok(self.candidates(dirs)?.remove(0))
    }

    /// A live run before an ended one.
    pub fn liveliest(&self, dirs: &Dirs) -> Result<StoredRun> {
        let mut runs = self.candidates(dirs)?;
        Ok(runs.remove(runs.iter().position(|run| run.status.is_live()).unwrap_or(0)))
    }

    /// The one live run, or with none, the latest.
    pub fn one_to_change(&self, dirs: &Dirs) -> Result<StoredRun> {
        let run = self.liveliest(dirs)?;
        if run.status.is_live() { self.live(dirs) } else { Ok(run) }
    }

    /// The one live run that a change could apply to.
    pub fn live(&self, dirs: &Dirs) -> Result<StoredRun> {
        let (mut live, over): (Vec<_>, Vec<_>) =
            self.candidates(dirs)?.into_iter().partition(|run| run.status.is_live());
        match (live.len(), over.first()) {
            (1, _) => Ok(live.remove(0)),
            (0, Some(StoredRun { dir, status, .. })) => {
                let message = format!("run {} is not live: it is {}", dir.id, status.key());
                Err(Hinted::new(message, format!("`supervise show {}` tells what it did", dir.id)).into())
            }
            _ => Err(Hinted::new(
                format!("several runs are live here:\n{}", listing(&live)),
                "name one by its id",
            )
            .into()),
        }
    }

    /// Newest first, and never empty.
    fn candidates(&self, dirs: &Dirs) -> Result<Vec<StoredRun>> {
        const HINT: &str = "`supervise list` shows every run, and `supervise -- COMMAND` starts one";
        let mut all = RunDir::all(&dirs.state)?;
        let Some(prefix) = &self.run else {
            let root = find_root(&env::current_dir()?);
            let mut runs = load(all);
            runs.retain(|run| run.state.root == root || run.state.launch.root == root);
            return if runs.is_empty() {
                Err(Hinted::new(format!("no run has been started in {}", root.display()), HINT).into())
            } else {
                Ok(runs)
            };
        };
        let is_exact = all.iter().any(|dir| dir.id == *prefix);
        all.retain(|dir| if is_exact { dir.id == *prefix } else { dir.id.starts_with(prefix) });
        match all.len() {
            0 => Err(Hinted::new(format!("no run's id starts with `{prefix}`"), HINT).into()),
            1 => Ok(vec![StoredRun::open(all.remove(0))?]),
            _ => Err(Hinted::new(
                format!("`{prefix}` could be any of these:\n{}", listing(&load(all))),
                "type more of the id",
            )
            .into()),
        }
    }
}
