//! What a worker keeps of one plan: the commits that it has got, its runs, and a checkout for each run.
//!
//! None of this is among the worker's own runs. Where both machines share a home, a run would otherwise count twice.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};

use super::checkout::Checkout;
use crate::journal::RunDir;
use crate::os::{Durability, create_private_folder, write_atomically};
use crate::plan::Repository;
use crate::plan::remote::transfer;

pub const FOLDER: &str = "worker";
const KEPT_FOR: Duration = Duration::from_hours(7 * 24);
/// In a run's folder: the run must never start, because the head has been told that it does not exist.
const CLOSED: &str = "closed";
/// In a run's folder: the head has all that is in the run's checkout.
const COLLECTED: &str = "collected";
const LATEST_COMMIT: &str = "latest-commit";

#[derive(Clone)]
pub struct PlanStore {
    pub folder: PathBuf,
}

impl PlanStore {
    pub fn open(state: &Path, plan: &str) -> Result<Self> {
        let store = Self { folder: state.join(FOLDER).join(checked(plan)?) };
        // A check of the workers leaves no folder.
        if let Ok(folder) = File::open(&store.folder) {
            folder.set_modified(SystemTime::now())?;
        }
        Ok(store)
    }

    pub fn run(&self, id: &str) -> Result<RunDir> {
        Ok(RunDir::named(&self.folder, checked(id)?))
    }

    pub fn checkout(&self, run: &RunDir) -> PathBuf {
        self.folder.join("checkouts").join(&run.id)
    }

    /// It has objects and no branches. Each checkout is a repository of its own, which borrows these objects.
    pub fn objects(&self) -> Repository {
        Repository::at(&self.folder.join("objects.git"))
    }

    pub fn latest_commit(&self) -> Option<String> {
        fs::read_to_string(self.folder.join(LATEST_COMMIT)).ok()
    }

    pub fn receive(&self, commit: &str, pack: File) -> Result<()> {
        transfer::check_id(commit)?;
        let objects = self.objects();
        create_private(&objects.root)?;
        let lock = File::create(self.folder.join("objects.lock"))?;
        lock.lock()?;
        if self.latest_commit().is_none() {
            objects.init(&objects.root, &["--bare"], commit)?;
        }
        drop(lock);
        transfer::unpack(&objects, pack)?;
        Ok(write_atomically(&self.folder.join(LATEST_COMMIT), commit.as_bytes(), Durability::Cached)?)
    }

    /// No other link starts, collects or closes the run until the file is dropped. `None` if the run is closed.
    pub fn lock_run(&self, run: &RunDir) -> Result<Option<File>> {
        create_private(&run.path)?;
        let lock = File::create(run.path.join("link.lock"))?;
        lock.lock()?;
        Ok((!run.path.join(CLOSED).exists()).then_some(lock))
    }

    /// Returns whether the run has never started. Then it never will, and its checkout is removed.
    pub fn close_if_unstarted(&self, run: &RunDir) -> Result<bool> {
        let Some(_lock) = self.lock_run(run)? else { return Ok(true) };
        if run.journal().exists() || run.is_alive() {
            return Ok(false);
        }
        File::create(run.path.join(CLOSED))?.sync_all()?;
        let _ = fs::remove_dir_all(self.checkout(run));
        Ok(true)
    }

    pub fn on_launch(&self, run: &RunDir) {
        let _ = fs::remove_file(run.path.join(COLLECTED));
    }

    pub fn on_collected(&self, run: &RunDir, is_final: bool) -> Result<()> {
        let Some(_lock) = self.lock_run(run)? else { return Ok(()) };
        if run.is_alive() || Checkout::open(self, run)?.has_only_copy()? {
            return Ok(());
        }
        File::create(run.path.join(COLLECTED))?;
        if is_final {
            File::create(run.path.join(CLOSED))?;
            fs::remove_dir_all(self.checkout(run))?;
            fs::remove_dir_all(run.snapshots())?;
        }
        Ok(())
    }

    fn is_unused(&self) -> bool {
        let used_at = fs::metadata(&self.folder).and_then(|folder| folder.modified());
        let checkouts = fs::read_dir(self.folder.join("checkouts")).into_iter().flatten().flatten();
        let mut runs =
            checkouts.map(|checkout| RunDir::named(&self.folder, &checkout.file_name().to_string_lossy()));
        used_at.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > KEPT_FOR))
            && runs.all(|run| run.path.join(COLLECTED).exists() || !run.journal().exists())
    }
}

/// Removes each plan that has not been used for a week, unless it has work that its head has not got.
pub fn remove_unused_plans(state: &Path) {
    let folders = fs::read_dir(state.join(FOLDER)).into_iter().flatten().flatten();
    let plans =
        folders.filter(|entry| entry.file_name().to_string_lossy().starts_with(crate::plan::PlanDir::PREFIX));
    for store in plans.map(|entry| PlanStore { folder: entry.path() }).filter(PlanStore::is_unused) {
        // What is left is tried again at the next link.
        let _ = fs::remove_dir_all(store.folder);
    }
}

pub fn create_private(folder: &Path) -> Result<()> {
    let created = create_private_folder(folder);
    created.with_context(|| tr!("cannot write to %{folder}", folder = folder.display()))
}

fn checked(name: &str) -> Result<&str> {
    ensure!(pattern!("^[a-z0-9-]{1,80}$").is_match(name), tr!("the other machine has sent no valid name"));
    Ok(name)
}
