//! Where a task's checks run: a checkout of its commit that no agent has worked in.
//!
//! In the task's own worktree, a check could pass because of a file that git ignores, and so will not be merged.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::{PlanDir, Repository};

/// Dropping it removes the checkout. Between a task's checks it stays, so that a build need not start over.
pub struct CleanCheckout<'a> {
    repository: &'a Repository,
    pub folder: PathBuf,
}

impl<'a> CleanCheckout<'a> {
    pub fn of(repository: &'a Repository, dir: &PlanDir, task: &str) -> Self {
        let checkout = Self { repository, folder: dir.clean_checkout(task) };
        // A scheduler that was killed may have left half of one.
        checkout.remove();
        checkout
    }

    pub fn check_out(&self, commit: &str) -> Result<()> {
        if !self.folder.exists() {
            let add = ["worktree", "add", "--quiet", "--force", "--no-checkout", "--detach"].map(OsStr::new);
            let _lock = self.repository.lock_worktrees();
            self.repository.ask(
                &self.repository.root,
                &[&add[..], &[self.folder.as_os_str(), commit.as_ref()]].concat(),
            )?;
        }
        // An earlier check may have checked out a branch here, which must not move.
        self.repository.ask(&self.folder, &["update-ref", "--no-deref", "HEAD", commit])?;
        self.repository.ask(&self.folder, &["reset", "--quiet", "--hard"])?;
        self.repository.ask(&self.folder, &["clean", "--quiet", "-d", "--force"]).map(drop)
    }

    fn remove(&self) {
        if self.folder.exists() {
            let _lock = self.repository.lock_worktrees();
            let remove = ["worktree", "remove", "--force", "--force"].map(OsStr::new);
            let _ = self
                .repository
                .ask(&self.repository.root, &[&remove[..], &[self.folder.as_os_str()]].concat());
            let _ = fs::remove_dir_all(&self.folder);
        }
    }
}

impl Drop for CleanCheckout<'_> {
    fn drop(&mut self) {
        self.remove();
    }
}
