//! Runs git in the user's repository. A plan adds its own branches and worktrees, and changes no other checkout.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use anyhow::{Context, Result, bail};

use crate::text::plain_line;
use crate::workspace::git_command;

/// Nobody is there to answer a signing prompt, and a plan must not run the person's hooks or maintenance.
const SETTINGS: [&str; 7] = [
    "core.hooksPath=/dev/null",
    "commit.gpgSign=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "rerere.enabled=false",
    "merge.verifySignatures=false",
    // The option `--no-autostash` does the same, but git 2.25 refuses that option.
    "merge.autoStash=false",
];
const FALLBACK_AUTHOR: [&str; 2] = ["user.name=supervise", "user.email=supervise@localhost"];

pub struct Repository {
    pub root: PathBuf,
    has_author: OnceLock<bool>,
    /// git can fail on a worktree that another git process is still adding or removing.
    worktrees: Mutex<()>,
}

impl Repository {
    pub fn at(root: &Path) -> Self {
        Self { root: root.to_owned(), has_author: OnceLock::new(), worktrees: Mutex::new(()) }
    }

    /// The commit that is checked out.
    pub fn head(&self) -> Result<String> {
        self.git(&self.root, &["rev-parse", "--verify", "HEAD^{commit}"])
    }

    /// The changed and the new files, relative to the root. A new folder is listed as one path.
    pub fn uncommitted_paths(&self) -> Vec<PathBuf> {
        let status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal"];
        let lines = self.paths(&self.root, &status).unwrap_or_default();
        // Two letters and a space come before each path.
        let path_in = |line: &PathBuf| Some(OsStr::from_bytes(line.as_os_str().as_bytes().get(3..)?).into());
        lines.iter().filter_map(path_in).collect()
    }

    pub fn is_branch_name(&self, name: &str) -> bool {
        !name.starts_with('-')
            && !matches!(name, "HEAD" | "@")
            && self.git_succeeds(&self.root, &["check-ref-format", &reference(name)])
    }

    pub fn tip(&self, branch: &str) -> Option<String> {
        self.git(&self.root, &["rev-parse", "--quiet", "--verify", &reference(branch)]).ok()
    }

    /// The checkout that is on this branch. Its files would be out of date if the branch moved.
    pub fn checkout_of(&self, branch: &str) -> Option<String> {
        let _lock = self.lock_worktrees();
        let checkouts = self.git(&self.root, &["worktree", "list", "--porcelain"]).ok()?;
        let has_it = |checkout: &&str| {
            checkout.lines().any(|line| line.strip_prefix("branch ") == Some(&reference(branch)))
        };
        Some(checkouts.split("\n\n").find(has_it)?.lines().next()?.trim_start_matches("worktree ").to_owned())
    }

    /// Fails if the branch is no longer at `from`. With `None`, the branch must not exist.
    pub fn move_branch(&self, branch: &str, from: Option<&str>, to: &str) -> Result<()> {
        let from = from.unwrap_or("");
        self.git(&self.root, &["update-ref", "-m", "supervise plan", &reference(branch), to, from]).map(drop)
    }

    pub fn delete_branch(&self, branch: &str, at: &str) -> Result<()> {
        self.git(&self.root, &["update-ref", "-d", &reference(branch), at]).map(drop)
    }

    pub fn contains(&self, commit: &str, ancestor: &str) -> bool {
        commit == ancestor
            || self.git_succeeds(&self.root, &["merge-base", "--is-ancestor", ancestor, commit])
    }

    /// Makes a repository in `folder` whose ids are of the same kind as `commit`.
    pub fn init(&self, folder: &Path, options: &[&str], commit: &str) -> Result<()> {
        let format = (commit.len() == 64).then_some("--object-format=sha256");
        let words: Vec<&str> = ["init", "--quiet", "--template="]
            .into_iter()
            .chain(format)
            .chain(options.iter().copied())
            .collect();
        self.git(folder, &words).map(drop)
    }

    /// Adds a worktree at a branch or a commit, without checking out its files.
    pub fn add_worktree(&self, options: &[&str], folder: &Path, start: &str) -> Result<()> {
        let add = ["worktree", "add", "--quiet", "--force", "--no-checkout"];
        let words = add.iter().chain(options).map(OsStr::new).chain([folder.as_os_str(), start.as_ref()]);
        let _lock = self.lock_worktrees();
        self.git(&self.root, &words.collect::<Vec<_>>()).map(drop)
    }

    pub fn remove_worktree(&self, options: &[&str], folder: &Path) -> Result<()> {
        let words = ["worktree", "remove", "--force"].iter().chain(options).map(OsStr::new);
        let _lock = self.lock_worktrees();
        self.git(&self.root, &words.chain([folder.as_os_str()]).collect::<Vec<_>>()).map(drop)
    }

    fn lock_worktrees(&self) -> MutexGuard<'_, ()> {
        self.worktrees.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs git, and returns its output without the final newline.
    pub fn git(&self, folder: &Path, arguments: &[impl AsRef<OsStr>]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(folder, arguments)?).trim_end_matches('\n').to_owned())
    }

    /// Runs a git command that lists paths. `arguments` must include `-z`.
    pub fn paths(&self, folder: &Path, arguments: &[&str]) -> Result<Vec<PathBuf>> {
        let listed = self.bytes(folder, arguments)?;
        let paths = listed.split(|byte| *byte == 0).filter(|path| !path.is_empty());
        Ok(paths.map(|path| OsStr::from_bytes(path).into()).collect())
    }

    pub fn git_succeeds(&self, folder: &Path, arguments: &[&str]) -> bool {
        self.bytes(folder, arguments).is_ok()
    }

    /// Runs git with a file as its input.
    pub fn pipe(&self, folder: &Path, arguments: &[&str], input: File, output: Stdio) -> Result<()> {
        self.run(folder, arguments, input.into(), output).map(drop)
    }

    fn bytes(&self, folder: &Path, arguments: &[impl AsRef<OsStr>]) -> Result<Vec<u8>> {
        self.run(folder, arguments, Stdio::null(), Stdio::piped())
    }

    fn run(
        &self,
        folder: &Path,
        arguments: &[impl AsRef<OsStr>],
        input: Stdio,
        output: Stdio,
    ) -> Result<Vec<u8>> {
        let verb = arguments[0].as_ref().to_string_lossy();
        let lacks_author = matches!(&*verb, "commit" | "commit-tree" | "merge")
            && !self
                .has_author
                .get_or_init(|| self.git_succeeds(&self.root, &["var", "GIT_COMMITTER_IDENT"]));
        let author: &[&str] = if lacks_author { &FALLBACK_AUTHOR } else { &[] };
        let settings: Vec<_> = SETTINGS.iter().chain(author).flat_map(|setting| ["-c", setting]).collect();
        let mut git = git_command(folder, &settings);
        // A checkout in a partial clone must be able to fetch. Its own process group shields git from Ctrl-C.
        git.args(arguments).env_remove("GIT_NO_LAZY_FETCH").env("GIT_TERMINAL_PROMPT", "0").process_group(0);
        git.stdin(input).stdout(output).stderr(Stdio::piped());
        let Output { status, stdout, stderr } =
            git.output().with_context(|| tr!("cannot run git in %{folder}", folder = folder.display()))?;
        if !status.success() {
            bail!("git {verb}: {}", plain_line(&String::from_utf8_lossy(&[stderr, stdout].concat())));
        }
        Ok(stdout)
    }
}

fn reference(branch: &str) -> String {
    format!("refs/heads/{branch}")
}
