//! A run's checkout on a worker: a repository with one commit, and no history.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::store::{PlanStore, create_private};
use crate::journal::{RunDir, SideFile};
use crate::os::Durability;
use crate::plan::Repository;
use crate::plan::commands::Commands;
use crate::plan::remote::protocol::{Setup, Work};
use crate::plan::remote::transfer;
use crate::plan::worktree::Worktree;

/// How the checkout was when its run started.
#[derive(Serialize, Deserialize)]
struct Start {
    commit: String,
    untracked_setup_files: Vec<String>,
}

impl SideFile for Start {
    const NAME: &str = "checkout.json";
    const DURABILITY: Durability = Durability::Synced;
}

pub struct Checkout {
    objects: Repository,
    folder: PathBuf,
    start: Start,
}

impl Checkout {
    /// Returns a description of the failure, if the set-up fails.
    pub fn create(
        store: &PlanStore,
        run: &RunDir,
        commit: &str,
        setup: Option<&Setup>,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Option<String>> {
        anyhow::ensure!(!run.path.exists(), tr!("%{run} is running already", run = run.id));
        let start = Start { commit: commit.to_owned(), untracked_setup_files: Vec::new() };
        let mut checkout = Self { objects: store.objects(), folder: store.checkout(run), start };
        let (objects, folder) = (&checkout.objects, &checkout.folder);
        [folder, &run.path].into_iter().try_for_each(|folder| create_private(folder))?;
        objects.init(folder, &[], commit)?;
        let borrowed = objects.root.join("objects").into_os_string().into_encoded_bytes();
        fs::write(folder.join(".git/objects/info/alternates"), borrowed)?;
        fs::write(folder.join(".git/shallow"), format!("{commit}\n"))?;
        objects.git(folder, &["reset", "--quiet", "--hard", commit])?;
        if let Some(Setup { command, timeout, plan, task }) = setup {
            let commands = Commands { plan, task, root: None, timeout: *timeout, is_cancelled };
            if let Some(failure) = commands.first_failure([command], folder)? {
                return Ok(Some(failure));
            }
            checkout.start.untracked_setup_files = checkout.worktree().untracked()?;
        }
        checkout.worktree().mark_set_up()?;
        checkout.start.write(run).map(|()| None)
    }

    pub fn open(store: &PlanStore, run: &RunDir) -> Result<Self> {
        Ok(Self { objects: store.objects(), folder: store.checkout(run), start: Start::read(run)? })
    }

    /// The files as they are now, with a pack of what the head lacks. The run's host must have ended.
    pub fn work_of(store: &PlanStore, run: &RunDir) -> Result<(Work, File)> {
        // A link that was cut may still follow the run, and ask at the same moment as the new link.
        let _lock = store.lock_run(run)?;
        Self::open(store, run)?.work()
    }

    fn work(&self) -> Result<(Work, File)> {
        // An agent that was killed may have left this lock.
        let _ = fs::remove_file(self.folder.join(".git/index.lock"));
        let worktree = self.worktree();
        worktree.stage_all()?;
        let tree = self.objects.git(&self.folder, &["write-tree"])?;
        let pack = transfer::pack_tree(&self.objects, &self.folder, &tree, &self.start.commit)?;
        let message = worktree.agents_message(&self.start.commit, "").unwrap_or_default();
        let kept = self.has_only_copy()?.then(|| self.folder.display().to_string());
        Ok((Work { tree, message, kept }, pack))
    }

    pub fn has_only_copy(&self) -> Result<bool> {
        self.worktree().has_only_copy()
    }

    fn worktree(&self) -> Worktree<'_> {
        Worktree::at(&self.objects, self.folder.clone(), self.start.untracked_setup_files.clone())
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use itertools::Itertools;

    use super::*;

    #[test]
    fn several_links_get_the_same_work_at_the_same_moment() {
        let folder = tempfile::tempdir().unwrap();
        let head = Repository::at(folder.path());
        head.init(&head.root, &[], "").unwrap();
        let author = ["-c", "user.name=A", "-c", "user.email=a@example.com"];
        head.git(&head.root, &[&author[..], &["commit", "--allow-empty", "-m", "Start"]].concat()).unwrap();
        let commit = head.head().unwrap();
        let store = PlanStore::open(&folder.path().join("state"), "plan").unwrap();
        store.receive(&commit, transfer::pack_commit(&head, &commit, None).unwrap()).unwrap();
        let run = store.run("k3f9").unwrap();
        Checkout::create(&store, &run, &commit, None, &|| false).unwrap();
        for number in 0..100 {
            fs::write(store.checkout(&run).join(number.to_string()), number.to_string()).unwrap();
        }
        let trees = thread::scope(|scope| {
            let links = [(); 8].map(|()| scope.spawn(|| Checkout::work_of(&store, &run).unwrap().0.tree));
            links.map(|link| link.join().unwrap())
        });
        assert!(trees.iter().all_equal(), "{trees:?}");
    }
}
