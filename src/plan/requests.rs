//! What a person asks of a plan. Each is a file, so it waits for the next scheduler if there is none now.

use std::fs;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::state::Status;
use super::{PlanDir, PlanState};
use crate::host::wall_clock;
use crate::os::{Durability, write_atomically};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Stop,
    Accept { task: String },
    Retry { task: String, note: String },
}

impl Request {
    /// Says why it makes no sense for the plan as it is.
    pub fn check(&self, state: &PlanState) -> Result<()> {
        let (Self::Accept { task } | Self::Retry { task, .. }) = self else { return Ok(()) };
        let progress = state.of(task);
        match (&progress.status, self) {
            _ if !state.tasks.iter().any(|known| known.id == *task) => {
                bail!("{} has no task `{task}`", state.start.plan)
            }
            (Status::Failed(_), Self::Accept { .. }) if progress.strays.is_none() => {
                bail!("task `{task}` has no work to accept")
            }
            (Status::Asking(_) | Status::Failed(_), _) => Ok(()),
            _ => bail!("task `{task}` has not failed, and asks nothing of you"),
        }
    }

    pub fn send(&self, dir: &PlanDir) -> Result<()> {
        let folder = dir.path.join("requests");
        let file = folder.join(format!("{}-{}", wall_clock(), std::process::id()));
        let content = serde_json::to_vec(self)?;
        fs::create_dir_all(&folder)
            .and_then(|()| write_atomically(&file, &content, Durability::Cached))
            .with_context(|| format!("cannot write to {}", folder.display()))
    }

    /// Oldest first.
    pub fn take_all(dir: &PlanDir) -> Vec<Self> {
        let mut files: Vec<_> = fs::read_dir(dir.path.join("requests"))
            .into_iter()
            .flatten()
            .flatten()
            // A hidden file is a request that is still being written.
            .filter(|file| !file.file_name().as_encoded_bytes().starts_with(b"."))
            .map(|file| file.path())
            .collect();
        files.sort();
        let take = |file| {
            // One that a later version wrote waits for that version's scheduler.
            let request = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
            fs::remove_file(file).ok().map(|()| request)
        };
        files.iter().filter_map(take).collect()
    }
}
