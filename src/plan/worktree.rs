//! One task's worktree and branch.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::{PlanDir, Repository};
use crate::text::pattern;
use crate::workspace::{git_internal_path, is_remade_by_tools};

const INCLUDE_FILE: &str = ".worktreeinclude";

pub struct Worktree<'a> {
    repository: &'a Repository,
    pub folder: PathBuf,
    pub branch: String,
    /// What the set-up left that git does not ignore.
    pub strays: Vec<String>,
}

impl<'a> Worktree<'a> {
    pub fn of(repository: &'a Repository, dir: &PlanDir, task: &str, strays: Option<&[String]>) -> Self {
        Self {
            repository,
            folder: dir.worktree(task),
            branch: dir.branch(task),
            strays: strays.unwrap_or_default().to_vec(),
        }
    }

    pub fn exists(&self) -> bool {
        self.folder.join(".git").exists()
    }

    /// From its branch, if an earlier worktree has left that.
    pub fn create(&self, base: &str) -> Result<()> {
        let start = match self.repository.tip(&self.branch) {
            Some(_) => vec![self.folder.as_os_str(), self.branch.as_ref()],
            None => vec!["-b".as_ref(), self.branch.as_ref(), self.folder.as_os_str(), base.as_ref()],
        };
        let add = ["worktree", "add", "--quiet", "--force", "--no-checkout"].map(OsStr::new);
        let lock = self.repository.lock_worktrees();
        self.repository.ask(&self.repository.root, &[&add[..], &start].concat())?;
        drop(lock);
        self.git(&["reset", "--quiet", "--hard"]).map(drop)
    }

    /// Finishes a checkout that a crash cut short.
    pub fn mend(&self) -> Result<()> {
        if self.git(&["ls-files"])?.is_empty() {
            self.git(&["reset", "--quiet", "--hard"]).map(drop)
        } else {
            Ok(())
        }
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
            fs::create_dir_all(to.parent().unwrap_or(checkout))
                .and_then(|()| copy())
                .with_context(|| format!("cannot copy {}, which {INCLUDE_FILE} names", path.display()))?;
        }
        Ok(())
    }

    /// A folder with nothing tracked in it is listed whole only if it is large, since the task may add to a small one.
    pub fn untracked(&self) -> Result<Vec<String>> {
        const MAX_LISTED_SINGLY: usize = 200;
        let listing = ["ls-files", "-z", "--others", "--exclude-standard"];
        let mut paths = self.repository.paths(&self.folder, &listing)?;
        if paths.len() > MAX_LISTED_SINGLY {
            paths = self
                .repository
                .paths(&self.folder, &[&listing[..], &["--directory", "--no-empty-directory"]].concat())?;
        }
        Ok(paths.iter().map(|path| path.to_string_lossy().into_owned()).collect())
    }

    pub fn head(&self) -> Result<String> {
        self.git(&["rev-parse", "HEAD"])
    }

    pub fn is_clean(&self) -> Result<bool> {
        let status = ["status", "--porcelain", "--untracked-files=all", "--", "."].map(str::to_owned);
        let strays = self.strays.iter().map(|stray| format!(":(exclude,literal){stray}"));
        Ok(self
            .repository
            .ask(&self.folder, &status.into_iter().chain(strays).collect::<Vec<_>>())?
            .is_empty())
    }

    /// Commits all that has changed, and with it any merge that is under way. Call it on our own branch.
    pub fn commit(&self, message: &str) -> Result<()> {
        if self.is_clean()? && !self.is_merging() {
            return Ok(());
        }
        self.git(&["add", "--all"])?;
        if !self.strays.is_empty() {
            let strays = self.strays.iter().map(|stray| format!(":(literal){stray}"));
            let unstage =
                ["rm", "-r", "--quiet", "--cached", "--force", "--ignore-unmatch", "--"].map(str::to_owned);
            self.repository.ask(&self.folder, &unstage.into_iter().chain(strays).collect::<Vec<_>>())?;
        }
        self.git(&["commit", "--quiet", "--allow-empty", "--message", message]).map(drop)
    }

    /// An agent may have checked out another branch, which must never move. This changes no file.
    /// Returns a branch that keeps the commits which our own had, if they would be lost.
    pub fn return_to_branch(&self) -> Result<Option<String>> {
        if self.is_on_branch() {
            return Ok(None);
        }
        let (head, tip) = (self.head()?, self.repository.tip(&self.branch));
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
        let spared = self
            .strays
            .iter()
            .map(|stray| format!("--exclude=/{}", pattern!(r"[\\*?\[ ]").replace_all(stray, r"\$0")));
        let clean = ["clean", "--quiet", "-d", "--force"].map(str::to_owned);
        self.repository.ask(&self.folder, &clean.into_iter().chain(spared).collect::<Vec<_>>()).map(drop)
    }

    /// Returns whether it went without a conflict. After one, the merge is left under way.
    pub fn merge(&self, commit: &str, message: &str) -> Result<bool> {
        match self.git(&[
            "merge",
            "--quiet",
            "--ff",
            "--no-edit",
            "--no-autostash",
            "--message",
            message,
            commit,
        ]) {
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
        pattern!(r"(?m)^(<{7}|>{7}) ").is_match(&String::from_utf8_lossy(&text))
    }

    pub fn changed_files(&self, which: &str) -> Result<Vec<String>> {
        let paths = self.repository.paths(&self.folder, &["diff", "-z", "--name-only", which, "--"])?;
        Ok(paths.iter().map(|path| path.to_string_lossy().into_owned()).collect())
    }

    /// What the task has changed since it parted from this commit.
    pub fn diff_from(&self, commit: &str) -> Result<String> {
        self.git(&["diff", "--no-ext-diff", "--no-color", &format!("{commit}...HEAD"), "--"])
    }

    /// A commit with the worktree's content, for the branch at `tip`, which the worktree has merged.
    pub fn merge_commit(&self, tip: &str, message: &str) -> Result<String> {
        let family = self.git(&["rev-list", "--parents", "--max-count=1", "HEAD"])?;
        let work = match family.split(' ').collect::<Vec<_>>()[..] {
            [head, ..] if head == tip => return Ok(tip.to_owned()),
            // One merge in the history is enough.
            [_, work, merged] if merged == tip => work.to_owned(),
            _ => "HEAD".to_owned(),
        };
        let commit = self.git(&["commit-tree", "HEAD^{tree}", "-p", tip, "-p", &work, "-m", message])?;
        self.git(&["reset", "--quiet", "--soft", &commit])?;
        Ok(commit)
    }

    /// Removes it and its branch, if all that they hold is in this commit. Returns whether they are gone.
    pub fn remove_if_within(&self, commit: &str) -> Result<bool> {
        let tip = self.repository.tip(&self.branch);
        let is_within = |own: &str| self.repository.contains(commit, own);
        if !tip.as_deref().is_none_or(is_within)
            || (self.exists()
                && !(self.is_clean()?
                    && is_within(&self.head()?)
                    && self.only_copies()?.is_empty()
                    && !self.has_unpushed_repository()?))
        {
            return Ok(false);
        }
        if self.exists() {
            let _lock = self.repository.lock_worktrees();
            self.repository.ask(
                &self.repository.root,
                &["worktree".as_ref(), "remove".as_ref(), "--force".as_ref(), self.folder.as_os_str()],
            )?;
        }
        if self.repository.checkout_of(&self.branch).is_none() {
            tip.map(|tip| self.repository.delete_branch(&self.branch, &tip)).transpose()?;
        }
        Ok(true)
    }

    /// Notes that the set-up has finished. What it has made can be made again.
    pub fn mark_set_up(&self) -> Result<()> {
        Ok(fs::write(self.set_up_mark(), "")?)
    }

    fn set_up_mark(&self) -> PathBuf {
        git_internal_path(&self.folder, "supervise-set-up")
    }

    /// The files here that no commit has, that the set-up did not make, and that no tool would make again.
    pub fn only_copies(&self) -> Result<Vec<PathBuf>> {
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

    /// Whether a repository within it has commits that no remote has. Ours hold only their names.
    fn has_unpushed_repository(&self) -> Result<bool> {
        let entries = self.git(&["ls-files", "-z", "--stage"])?;
        let nested = entries.split('\0').filter_map(|entry| entry.strip_prefix("160000 ")?.split_once('\t'));
        let unpushed = ["rev-list", "--max-count=1", "HEAD", "--branches", "--not", "--remotes"];
        Ok(nested
            .map(|(_, path)| self.folder.join(path))
            .filter(|folder| folder.join(".git").exists())
            .any(|folder| !self.repository.ask(&folder, &unpushed).is_ok_and(|commits| commits.is_empty())))
    }

    fn git(&self, arguments: &[&str]) -> Result<String> {
        self.repository.ask(&self.folder, arguments)
    }
}
