//! A person's requests to a plan. Each request is a file, so it can wait until a scheduler is running.

use std::fs;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::state::TaskStatus;
use super::{PlanDir, PlanState};
use crate::host::wall_clock;
use crate::os::{Durability, write_atomically};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlanRequest {
    Stop,
    Accept { task: String },
    Retry { task: String, note: String },
}

impl PlanRequest {
    /// Fails if the request does not apply to the plan in its current state.
    pub fn check(&self, state: &PlanState) -> Result<()> {
        let (Self::Accept { task } | Self::Retry { task, .. }) = self else { return Ok(()) };
        let progress = state.of(task);
        match (&progress.status, self) {
            _ if !state.tasks.iter().any(|known| known.id == *task) => {
                bail!(tr!("%{plan} has no task `%{task}`", plan = state.start.plan, task))
            }
            (TaskStatus::Failed(_), Self::Accept { .. }) if progress.untracked_setup_files.is_none() => {
                bail!(tr!("task `%{task}` has no work to accept", task))
            }
            (TaskStatus::Asking(_) | TaskStatus::Failed(_), _) => Ok(()),
            _ => bail!(tr!("task `%{task}` has not failed, and asks nothing of you", task)),
        }
    }

    pub fn send(&self, dir: &PlanDir) -> Result<()> {
        let folder = dir.path.join("requests");
        let file = folder.join(format!("{}-{}", wall_clock(), std::process::id()));
        let content = serde_json::to_vec(self)?;
        fs::create_dir_all(&folder)
            .and_then(|()| write_atomically(&file, &content, Durability::Cached))
            .with_context(|| tr!("cannot write to %{folder}", folder = folder.display()))
    }

    /// Reads and deletes the waiting requests, oldest first.
    pub fn take_all(dir: &PlanDir) -> Vec<Self> {
        let files = fs::read_dir(dir.path.join("requests")).into_iter().flatten().flatten();
        // A hidden file is a request that is still being written.
        let files = files.filter(|file| !file.file_name().as_encoded_bytes().starts_with(b"."));
        let take = |file| {
            // A request that only a later version understands is left for that version's scheduler.
            let request = serde_json::from_slice(&fs::read(&file).ok()?).ok()?;
            fs::remove_file(&file).ok().map(|()| request)
        };
        files.map(|file| file.path()).sorted().filter_map(take).collect()
    }
}
