//! Where a run is. This is stored before the run can start, so no later scheduler starts the run somewhere else.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::following::{Follower, Returned, RunOwner};
use super::link::{self, DeadJob, Greeting, Link, WaitCheck};
use super::slurm::{self, Job, Submitted};
use crate::config::Notifications;
use crate::journal::{Contact, RunDir, SideFile};
use crate::os::Durability;
use crate::plan::Repository;
use crate::state::StoredRun;

/// It names all that is needed to reach the run, since the plan's file may name other machines by then.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    pub route: Route,
    pub program: String,
    pub greeting: Greeting,
    /// The commit that was sent, and later the commit with the work that has come back.
    pub commit: String,
    /// Whether the run's host has ended, and its work is in the task's worktree or on a branch.
    pub is_collected: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    Ssh { host: String },
    Slurm { job: Job, name: String, options: Vec<String> },
}

impl SideFile for Placement {
    const NAME: &str = "placement.json";
    const DURABILITY: Durability = Durability::Synced;
}

impl Route {
    pub fn worker(&self) -> &str {
        match self {
            Self::Ssh { host } => host,
            Self::Slurm { job, .. } => &job.node,
        }
    }
}

impl Placement {
    /// Opens a new link to the run's worker. The run's files are on one node, so a job that has gone is replaced there.
    pub(super) fn connect(&mut self, dir: &RunDir, needs_new_job: bool, may_wait: WaitCheck) -> Result<Link> {
        let (job, name, options) = match &mut self.route {
            Route::Ssh { host } => {
                return Link::open(link::ssh(host, &self.program)?, &self.greeting, may_wait);
            }
            Route::Slurm { job, name, options } => (job, name, options),
        };
        if !needs_new_job && job.is_running()? {
            match Link::open(job.link(&self.program)?, &self.greeting, may_wait) {
                Err(error) if error.is::<DeadJob>() => slurm::cancel(&job.id),
                opened => return opened,
            }
        }
        slurm::require_node(&job.node)?;
        let options = [&options[..], &[format!("--nodelist={}", job.node), "--nodes=1".to_owned()]].concat();
        let submitted = Submitted::new(name, &self.program, &options)?;
        let started = submitted.wait(Some(&job.node), may_wait)?;
        let link = Link::open(started.link(&self.program)?, &self.greeting, may_wait)?;
        *job = started;
        self.write(dir)?;
        submitted.keep();
        Ok(link)
    }
}

/// Stops a run that no task follows, and brings back its journal. Tries once, and fails if the worker does not answer.
///
/// `keep` gets the commit with the run's work. It returns whether that work is now on a branch.
pub fn recall(
    dir: RunDir,
    repository: &Repository,
    is_cancelled: &dyn Fn() -> bool,
    keep: impl FnOnce(&str) -> Result<bool>,
) -> Result<Option<StoredRun>> {
    struct Stopping<'a>(&'a dyn Fn() -> bool);
    impl RunOwner for Stopping<'_> {
        fn should_continue(&mut self, _run: &StoredRun) -> bool {
            false
        }

        fn keep_waiting(&mut self) -> Result<()> {
            if (self.0)() {
                Err(link::NoContact(tr!("it does not answer").to_owned()).into())
            } else {
                Ok(())
            }
        }

        fn on_contact(&mut self, _worker: &str, loss: Option<anyhow::Error>) -> Result<Contact> {
            loss.map_or(Ok(Contact::Connected), Err)
        }
    }
    let mut follower = Follower::open(dir.clone(), repository, Notifications::silent())?;
    if let Returned::Work { commit, .. } = follower.follow(None, None, &mut Stopping(is_cancelled))?
        && keep(&commit)?
    {
        follower.confirm(true)?;
    }
    follower.close();
    Ok(StoredRun::open(dir).ok())
}
