//! One task's worktree and branch.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::{PlanDir, Progress, Repository, commit_message};
use crate::text::decode;
use crate::workspace::{git_internal_path, is_remade_by_tools};

const INCLUDE_FILE: &str = ".worktreeinclude";

pub struct Worktree<'a> {
    repository: &'a Repository,
    pub folder: PathBuf,
    pub branch: String,
    /// Files that the setup command made and git does not ignore.
    pub untracked_setup_files: Vec<String>,
}

impl<'a> Worktree<'a> {
    pub fn of(repository: &'a Repository, dir: &PlanDir, task: &str, progress: &Progress) -> Self {
        let untracked_setup_files = progress.untracked_setup_files.clone().unwrap_or_default();
        Self { repository, folder: dir.worktree(task), branch: dir.branch(task), untracked_setup_files }
    }

    /// A worker's checkout, whose branch is the agent's own matter.
    pub fn at(repository: &'a Repository, folder: PathBuf, untracked_setup_files: Vec<String>) -> Self {
        Self { repository, folder, branch: String::new(), untracked_setup_files }
    }

    pub fn exists(&self) -> bool {
        self.folder.join(".git").exists()
    }

    /// Starts at `base`, or at the task's branch if an earlier worktree has left that branch.
    pub fn create(&self, base: &str) -> Result<()> {
        match self.repository.tip(&self.branch) {
            Some(_) => self.repository.add_worktree(&[], &self.folder, &self.branch)?,
            None => self.repository.add_worktree(&["-b", &self.branch], &self.folder, base)?,
        }
        self.git(&["reset", "--quiet", "--hard"]).map(drop)
    }

    /// Finishes a checkout that a crash cut short.
    pub fn finish_checkout(&self) -> Result<()> {
        if self.git(&["ls-files"])?.is_empty() {
            self.git(&["reset", "--quiet", "--hard"])?;
        }
        Ok(())
    }

    /// Copies the files that `.worktreeinclude` names and git does not track, to this or another checkout.
    pub fn copy_included_files(&self, checkout: &Path) -> Result<()> {
        let root = &self.repository.root;
        if !root.join(INCLUDE_FILE).is_file() {
            return Ok(());
        }
        let listing = ["ls-files", "-z", "--others", "--ignored", "--exclude-from", INCLUDE_FILE];
        for path in self.repository.paths(root, &listing)? {
            let (from, to) = (root.join(&path), checkout.join(&path));
            let copy = || match fs::read_link(&from) {
                _ if to.symlink_metadata().is_ok() => Ok(()),
                Ok(target) => symlink(target, &to),
                // A nested repository is listed as its folder.
                Err(_) if from.is_dir() => Ok(()),
                Err(_) => fs::copy(&from, &to).map(drop),
            };
            fs::create_dir_all(to.parent().unwrap_or(checkout)).and_then(|()| copy()).with_context(|| {
                tr!(
                    "cannot copy %{path}, which %{include_file} names",
                    path = path.display(),
                    include_file = INCLUDE_FILE
                )
            })?;
        }
        Ok(())
    }

    /// Lists single files, since the task may add files beside them. Only if there are many, lists whole folders.
    pub fn untracked(&self) -> Result<Vec<String>> {
        const MAX_LISTED_SINGLY: usize = 200;
        let listing = ["ls-files", "-z", "--others", "--exclude-standard"];
        let mut paths = self.repository.paths(&self.folder, &listing)?;
        if paths.len() > MAX_LISTED_SINGLY {
            let folders = [&listing[..], &["--directory", "--no-empty-directory"]].concat();
            paths = self.repository.paths(&self.folder, &folders)?;
        }
        Ok(paths.iter().map(|path| path.to_string_lossy().into_owned()).collect())
    }

    pub fn head(&self) -> Result<String> {
        self.git(&["rev-parse", "HEAD"])
    }

    pub fn is_clean(&self) -> Result<bool> {
        let status = ["status", "--porcelain", "--untracked-files=all", "--", "."];
        Ok(self.git_with_setup_files(&status, |file| format!(":(exclude,literal){file}"))?.is_empty())
    }

    /// Commits all changes, which also finishes a merge. The worktree must be on the task's branch.
    pub fn commit(&self, message: &str) -> Result<()> {
        if self.is_clean()? && !self.is_merging() {
            return Ok(());
        }
        self.stage_all()?;
        self.git(&["commit", "--quiet", "--allow-empty", "--message", message]).map(drop)
    }

    pub fn stage_all(&self) -> Result<()> {
        self.git(&["add", "--all"])?;
        if !self.untracked_setup_files.is_empty() {
            let unstage = ["rm", "-r", "--quiet", "--cached", "--force", "--ignore-unmatch", "--"];
            self.git_with_setup_files(&unstage, |file| format!(":(literal){file}"))?;
        }
        Ok(())
    }

    /// Switches back to the task's branch without changing a file, since a branch that the agent checked out
    /// must not move. If commits of the task's branch would be lost, returns a new branch that keeps them.
    pub fn return_to_branch(&self) -> Result<Option<String>> {
        if self.is_on_branch() {
            return Ok(None);
        }
        let head = self.head()?;
        let tip = self.repository.tip(&self.branch);
        let left_behind = tip.as_ref().filter(|tip| !self.repository.contains(&head, tip));
        let kept = left_behind.map(|tip| self.keep(tip)).transpose()?;
        self.repository.move_branch(&self.branch, tip.as_deref(), &head)?;
        self.point_at_branch().map(|()| kept)
    }

    fn is_on_branch(&self) -> bool {
        self.git(&["branch", "--show-current"]).is_ok_and(|current| current == self.branch)
    }

    fn point_at_branch(&self) -> Result<()> {
        self.git(&["symbolic-ref", "HEAD", &format!("refs/heads/{}", self.branch)]).map(drop)
    }

    /// Gives a commit a branch of its own, and returns its name.
    pub fn keep(&self, commit: &str) -> Result<String> {
        // No id has a `+`, so this is no other task's branch.
        let mut names = (1..).map(|number| format!("{}+kept-{number}", self.branch));
        let name = names.find(|name| self.repository.tip(name).is_none()).unwrap_or_default();
        self.repository.move_branch(&name, None, commit).map(|()| name)
    }

    pub fn reset_to(&self, commit: &str) -> Result<()> {
        self.point_at_branch()?;
        self.git(&["reset", "--quiet", "--hard", commit])?;
        let exclude = |file: &str| format!("--exclude=/{}", pattern!(r"[\\*?\[ ]").replace_all(file, r"\$0"));
        self.git_with_setup_files(&["clean", "--quiet", "-d", "--force"], exclude).map(drop)
    }

    /// Returns false after a conflict, and leaves that merge unfinished.
    pub fn merge(&self, commit: &str, message: &str) -> Result<bool> {
        let merge = ["merge", "--quiet", "--ff", "--no-edit", "--message", message, commit];
        match self.git(&merge) {
            Err(_) if self.is_merging() => Ok(false),
            merged => merged.map(|_| true),
        }
    }

    pub fn is_merging(&self) -> bool {
        self.merge_head().is_some()
    }

    pub fn merge_head(&self) -> Option<String> {
        self.git(&["rev-parse", "--quiet", "--verify", "MERGE_HEAD"]).ok()
    }

    pub fn abort_merge(&self) -> Result<()> {
        self.git(&["merge", "--abort"]).map(drop)
    }

    pub fn unmerged(&self) -> Result<Vec<String>> {
        self.changed_files("--diff-filter=U")
    }

    pub fn has_conflict_markers(&self, path: &str) -> bool {
        let text = fs::read(self.folder.join(path)).unwrap_or_default();
        pattern!(r"(?m)^(<{7}|>{7}) ").is_match(&decode(&text))
    }

    pub fn changed_files(&self, which: &str) -> Result<Vec<String>> {
        let paths = self.repository.paths(&self.folder, &["diff", "-z", "--name-only", which, "--"])?;
        Ok(paths.iter().map(|path| path.to_string_lossy().into_owned()).collect())
    }

    /// What the task has changed since its merge base with `commit`.
    pub fn diff_from(&self, commit: &str) -> Result<String> {
        self.git(&["diff", "--no-ext-diff", "--no-color", &format!("{commit}...HEAD"), "--"])
    }

    /// Makes a commit that has the files of HEAD, and `parent` as its only parent. No branch moves.
    pub fn commit_files_after(&self, parent: &str, message: &str) -> Result<String> {
        self.git(&["commit-tree", "HEAD^{tree}", "-p", parent, "-m", message])
    }

    /// Moves the task's branch to a commit that has the same files.
    pub fn move_head_to(&self, commit: &str) -> Result<()> {
        self.git(&["reset", "--quiet", "--soft", commit]).map(drop)
    }

    /// The message of the first commit since `base` that is not one of ours.
    pub fn agents_message(&self, base: &str, task: &str) -> Result<Option<String>> {
        let range = format!("{base}..HEAD");
        let log =
            self.git(&["log", "-z", "--no-merges", "--no-show-signature", "--format=%B", &range, "--"])?;
        let ours = commit_message::in_progress(task);
        let mut messages = log.rsplit('\0').map(str::trim);
        let first = messages.find(|message| !message.is_empty() && *message != ours);
        Ok(first.map(|message| commit_message::without_trailer(message).to_owned()))
    }

    pub fn head_message(&self) -> Result<String> {
        self.git(&["log", "--max-count=1", "--no-show-signature", "--format=%B"])
    }

    /// Removes the worktree and its branch, if `commit` contains all their work. Returns whether it did.
    pub fn remove_if_within(&self, commit: &str) -> Result<bool> {
        let tip = self.repository.tip(&self.branch);
        let is_within = |own: &str| self.repository.contains(commit, own);
        if !tip.as_deref().is_none_or(is_within) {
            return Ok(false);
        }
        if self.exists() {
            let is_committed = self.is_clean()? && is_within(&self.head()?);
            if !is_committed || self.has_only_copy()? {
                return Ok(false);
            }
            self.repository.remove_worktree(&[], &self.folder)?;
        }
        if self.repository.checkout_of(&self.branch).is_none()
            && let Some(tip) = tip
        {
            self.repository.delete_branch(&self.branch, &tip)?;
        }
        Ok(true)
    }

    /// Whether something here is lost with the worktree, even after a commit.
    pub fn has_only_copy(&self) -> Result<bool> {
        Ok(!self.unsaved_files()?.is_empty() || self.has_unpushed_repository()?)
    }

    /// Records when the setup finished. Older files came from the setup, and so can be made again.
    pub fn mark_set_up(&self) -> Result<()> {
        Ok(fs::write(self.set_up_mark(), "")?)
    }

    fn set_up_mark(&self) -> PathBuf {
        git_internal_path(&self.folder, "supervise-set-up")
    }

    /// The files that would be lost with this worktree: not in a commit, and not made by the setup or a tool.
    pub fn unsaved_files(&self) -> Result<Vec<PathBuf>> {
        let changed_at =
            |file: &Path| file.symlink_metadata().ok().map(|found| (found.ctime(), found.ctime_nsec()));
        let set_up_at = changed_at(&self.set_up_mark());
        let is_work =
            |entry: &walkdir::DirEntry| !is_remade_by_tools(entry.path(), entry.file_type().is_dir());
        let untracked =
            self.repository.paths(&self.folder, &["ls-files", "-z", "--others", "--directory"])?;
        let entries = untracked.iter().flat_map(|path| {
            let top: PathBuf = self.folder.join(path).components().collect();
            WalkDir::new(top).follow_root_links(false).into_iter().filter_entry(is_work).flatten()
        });
        let files =
            entries.filter(|entry| !entry.file_type().is_dir() && changed_at(entry.path()) > set_up_at);
        let names = files.filter_map(|file| Some(file.path().strip_prefix(&self.folder).ok()?.to_owned()));
        let is_in_root = |name: &PathBuf| {
            let [own, other] = [&self.folder, &self.repository.root].map(|top| top.join(name));
            own.is_file()
                && other.is_file()
                && fs::read(own).is_ok_and(|own| fs::read(other).is_ok_and(|other| own == other))
        };
        Ok(names.filter(|name| !is_in_root(name)).collect())
    }

    /// Whether a submodule has commits that no remote has. Our commits hold only the ids of those commits.
    fn has_unpushed_repository(&self) -> Result<bool> {
        let entries = self.git(&["ls-files", "-z", "--stage"])?;
        let nested = entries.split('\0').filter_map(|entry| entry.strip_prefix("160000 ")?.split_once('\t'));
        let unpushed = ["rev-list", "--max-count=1", "HEAD", "--branches", "--not", "--remotes"];
        Ok(nested
            .map(|(_, path)| self.folder.join(path))
            .filter(|folder| folder.join(".git").exists())
            .any(|folder| !self.repository.git(&folder, &unpushed).is_ok_and(|commits| commits.is_empty())))
    }

    /// Runs git with one more argument for each untracked setup file.
    fn git_with_setup_files(&self, arguments: &[&str], argument: impl Fn(&str) -> String) -> Result<String> {
        let files = self.untracked_setup_files.iter().map(|file| argument(file));
        let arguments: Vec<String> = arguments.iter().map(ToString::to_string).chain(files).collect();
        self.repository.git(&self.folder, &arguments)
    }

    fn git(&self, arguments: &[&str]) -> Result<String> {
        self.repository.git(&self.folder, arguments)
    }
}
