//! Where a task's checks run: a checkout of its commit that no agent has worked in.
//!
//! In the task's own worktree, a check could pass because of a file that git ignores, and so will not be merged.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::{PlanDir, Repository};

/// Dropping this removes the checkout. It is kept between a task's checks, so that builds are incremental.
pub struct CleanCheckout<'a> {
    repository: &'a Repository,
    pub folder: PathBuf,
}

impl<'a> CleanCheckout<'a> {
    pub fn of(repository: &'a Repository, dir: &PlanDir, task: &str) -> Self {
        let checkout = Self { repository, folder: dir.clean_checkout(task) };
        // A scheduler that was killed may have left an incomplete checkout.
        checkout.remove();
        checkout
    }

    pub fn check_out(&self, commit: &str) -> Result<()> {
        if !self.folder.exists() {
            self.repository.add_worktree(&["--detach"], &self.folder, commit)?;
        }
        // An earlier check may have checked out a branch here, which must not move.
        self.repository.git(&self.folder, &["update-ref", "--no-deref", "HEAD", commit])?;
        self.repository.git(&self.folder, &["reset", "--quiet", "--hard"])?;
        self.repository.git(&self.folder, &["clean", "--quiet", "-d", "--force"]).map(drop)
    }

    fn remove(&self) {
        if self.folder.exists() {
            let _ = self.repository.remove_worktree(&["--force"], &self.folder);
            let _ = fs::remove_dir_all(&self.folder);
        }
    }
}

impl Drop for CleanCheckout<'_> {
    fn drop(&mut self) {
        self.remove();
    }
}
