//! Reads the user's repository by running the `git` program.
//!
//! libgit2 cannot open reftable, SHA-256 or split-index repositories, so it never sees the user's.
//! No query here writes to a repository or uses the network, and git may be missing altogether.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use anyhow::{Context, Result, bail};
use git2::ObjectType;
use serde::{Deserialize, Serialize};

use super::disk;
use super::store::object_id;
use crate::text::{path_text, plain_line};

pub fn top_level(folder: &Path) -> Option<PathBuf> {
    run_for_path(folder, &["rev-parse", "--show-toplevel"])
}

/// Whether the repository that contains `folder` ignores that folder, and tracks nothing in it.
pub fn is_ignored(folder: &Path) -> bool {
    let name = folder.to_string_lossy();
    run(folder, &["check-ignore", "--quiet", "--no-index", "--", &name]).is_ok()
        && tracked_files(folder).is_ok_and(|files| files.is_empty())
}

/// Whether the last commit has the file at the absolute `path`, with its present content.
pub fn is_committed(path: &Path) -> bool {
    let Some((folder, name)) = path.parent().zip(path.file_name().and_then(OsStr::to_str)) else {
        return false;
    };
    let name = format!(":(literal){name}");
    path.is_file()
        && run(folder, &["ls-files", "--error-unmatch", "--", &name]).is_ok()
        && run(folder, &["diff", "--quiet", "--no-ext-diff", "--no-textconv", "HEAD", "--", &name]).is_ok()
}

/// What `git clean` could remove at the absolute `path`. A folder with nothing tracked in it is listed whole.
pub fn untracked(path: &Path, with_ignored: bool) -> Vec<PathBuf> {
    let folder = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
    let arguments =
        ["ls-files", "-z", "--others", if with_ignored { "--directory" } else { "--exclude-standard" }];
    let listing = run(folder, &arguments).unwrap_or_default();
    let paths =
        fields(&listing).map(|name| folder.join(OsStr::from_bytes(name)).components().collect::<PathBuf>());
    paths.filter(|found| found.starts_with(path)).collect()
}

/// The tracked files that differ from the last commit, in or beside the absolute `path`.
pub fn modified(path: &Path) -> Vec<PathBuf> {
    let folder = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
    let listing =
        run(folder, &["diff-index", "-z", "--name-only", "--relative", "HEAD", "--"]).unwrap_or_default();
    fields(&listing).map(|name| folder.join(OsStr::from_bytes(name))).collect()
}

/// The top folders of the linked worktrees of the repository at `root`.
pub fn worktrees(root: &Path) -> Vec<PathBuf> {
    let top = |entry: std::fs::DirEntry| {
        let link = std::fs::read_to_string(entry.path().join("gitdir")).ok()?;
        entry.path().join(link.trim_end()).parent()?.canonicalize().ok()
    };
    disk::entries_in(common_folder(root).join("worktrees")).filter_map(top).collect()
}

/// One line of a raw diff. A side that has no file has the mode `000000`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RawChange {
    /// Relative to the repository's top folder, and escaped like a change's path.
    pub path: String,
    pub old_id: String,
    pub mode: String,
    pub id: String,
}

impl RawChange {
    pub fn is_deletion(&self) -> bool {
        self.mode == "000000"
    }

    pub fn is_addition(&self) -> bool {
        self.old_id.bytes().all(|digit| digit == b'0')
    }
}

/// Runs `diff-index` or `diff-tree`, and leaves out the files that are in conflict.
pub fn raw_diff(top: &Path, command: &str, arguments: &[&str]) -> Result<Vec<RawChange>> {
    let listing = run(top, &[&[command, "-r", "-z", "--no-renames"], arguments, &["--"]].concat())?;
    let fields: Vec<&[u8]> = fields(&listing).collect();
    let change = |pair: &[&[u8]]| match str::from_utf8(pair[0]).ok()?.split(' ').collect::<Vec<_>>()[..] {
        [_, mode, old_id, id, status] if status != "U" => Some(RawChange {
            path: path_text::escape(Path::new(OsStr::from_bytes(pair[1]))),
            old_id: old_id.to_owned(),
            mode: mode.to_owned(),
            id: id.to_owned(),
        }),
        _ => None,
    };
    Ok(fields.chunks_exact(2).filter_map(change).collect())
}

/// How the index differs from `head`, or from nothing before the first commit.
pub fn staged(top: &Path, head: Option<&str>) -> Result<Vec<RawChange>> {
    let base = match head {
        Some(head) => head.to_owned(),
        None => run_for_text(top, &["hash-object", "-t", "tree", "--stdin"])?,
    };
    raw_diff(top, "diff-index", &["--cached", &base])
}

/// The staged files below `root`, each with its id. A file whose removal is staged has no id.
pub fn staged_contents(root: &Path) -> Vec<(String, Option<String>)> {
    if !root.join(".git").exists() {
        return Vec::new();
    }
    let content = |change: RawChange| (change.path.clone(), (!change.is_deletion()).then_some(change.id));
    staged(root, head(root).as_deref()).unwrap_or_default().into_iter().map(content).collect()
}

/// A short hash of a path, for use as a folder name.
pub fn key_of(path: &Path) -> String {
    object_id(ObjectType::Blob, path.as_os_str().as_bytes()).to_string()[..16].to_owned()
}

/// Whether `git worktree add` made `folder`. A submodule is not a linked worktree.
pub fn is_linked_worktree(folder: &Path) -> bool {
    let link = folder.join(".git");
    let target =
        if link.is_file() { std::fs::read_to_string(link).unwrap_or_default() } else { String::new() };
    Path::new(target.trim_end()).parent().is_some_and(|parent| parent.ends_with("worktrees"))
}

/// The branch that is checked out. `None` on a detached head, or without a repository.
pub fn branch(root: &Path) -> Option<String> {
    let head = run_for_line(root, &["symbolic-ref", "--quiet", "HEAD"])?;
    Some(String::from_utf8_lossy(head.strip_prefix(b"refs/heads/")?).into_owned())
}

pub fn head(root: &Path) -> Option<String> {
    String::from_utf8(run_for_line(root, &["rev-parse", "--quiet", "--verify", "HEAD"])?).ok()
}

/// The commit and the message of each reflog entry, newest first. `arguments` end with the ref.
pub fn reflog(top: &Path, arguments: &[&str]) -> Result<Vec<(String, String)>> {
    let command = [&["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs"], arguments, &["--"]];
    let entry = |line: &str| line.split_once(' ').map(|(id, message)| (id.to_owned(), message.to_owned()));
    Ok(run_for_text(top, &command.concat())?.lines().filter_map(entry).collect())
}

/// The id of each object in `names`, such as `HEAD:src/a.py`. `None` if there is no such object.
pub fn object_ids(top: &Path, names: &[String]) -> Vec<Option<String>> {
    let listing = cat_file(top, "--batch-check=%(objectname)", names);
    let mut lines = listing.split(|byte| *byte == b'\n');
    let id =
        |line: &[u8]| String::from_utf8(line.to_vec()).ok().filter(|id| !id.is_empty() && !id.contains(' '));
    names.iter().map(|_| lines.next().and_then(id)).collect()
}

/// The content of each object in `names`. `None` if there is no such object.
pub fn object_contents(top: &Path, names: &[String]) -> Vec<Option<Vec<u8>>> {
    let listing = cat_file(top, "--batch=%(objectsize)", names);
    let mut rest = &listing[..];
    let mut next = || {
        let (header, after) = rest.split_at(memchr::memchr(b'\n', rest)? + 1);
        rest = after;
        let (content, after) =
            rest.split_at_checked(str::from_utf8(header).ok()?.trim_end().parse().ok()?)?;
        rest = after.get(1..)?;
        Some(content.to_vec())
    };
    names.iter().map(|_| next()).collect()
}

/// Line breaks are removed from the names, so an object whose name has one is not found.
fn cat_file(top: &Path, format: &str, names: &[String]) -> Vec<u8> {
    if names.is_empty() {
        return Vec::new();
    }
    let line =
        |name: &String| [path_text::unescape(&name.replace('\n', "")).as_os_str().as_bytes(), b"\n"].concat();
    run_with_input(top, &["cat-file", format], names.iter().flat_map(line).collect()).unwrap_or_default()
}

/// The folder that all worktrees of the repository at `top` share, with its objects, refs and settings.
pub fn common_folder(top: &Path) -> PathBuf {
    let objects = internal_path(top, "objects");
    objects.parent().map_or_else(|| top.join(".git"), Path::to_owned)
}

/// The folder with the HEAD and the index of the worktree at `top`.
pub fn own_folder(top: &Path) -> PathBuf {
    internal_path(top, "HEAD").with_file_name("")
}

/// Where the repository at `top` keeps `name`, which for a linked worktree is outside `top`.
pub fn internal_path(top: &Path, name: &str) -> PathBuf {
    let usual = top.join(".git");
    if usual.is_dir() {
        return usual.join(name);
    }
    run_for_path(top, &["rev-parse", "--git-path", name]).unwrap_or_else(|| usual.join(name))
}

/// The user's own ignore file, which need not exist.
pub fn global_excludes(root: &Path) -> Option<PathBuf> {
    run_for_path(root, &["config", "--path", "core.excludesFile"])
        .or_else(ignore::gitignore::gitconfig_excludes_path)
}

/// Whether `root` is in a repository that has the same object ids as our store.
pub fn uses_sha1(root: &Path) -> bool {
    run_for_line(root, &["rev-parse", "--show-object-format"]).is_some_and(|format| format == b"sha1")
}

/// The tracked paths below `top`, relative to it, each ended by a NUL.
pub fn tracked_files(top: &Path) -> Result<Vec<u8>> {
    run(top, &["ls-files", "-z"])
}

/// Starts git writing a pack of the files in the last commit to its stdout.
pub fn pack_head(root: &Path) -> io::Result<Child> {
    let (revisions, mut writer) = io::pipe()?;
    writer.write_all(b"HEAD^{tree}\n")?;
    drop(writer);
    git(root, &["pack-objects", "--revs", "--stdout", "--quiet", "--window=0", "--missing=allow-any"])
        .stdin(revisions)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
}

pub fn git(folder: &Path, args: &[&str]) -> Command {
    let mut command = Command::new("git");
    // Reading the index would otherwise run whichever monitor the repository's config names.
    command.current_dir(folder).args(["-c", "core.fsmonitor=false"]).args(args);
    command.env("GIT_OPTIONAL_LOCKS", "0").env("GIT_NO_LAZY_FETCH", "1");
    // Inside a git hook these variables are set, and would direct every command to that hook's repository.
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"] {
        command.env_remove(name);
    }
    command
}

pub fn run(folder: &Path, args: &[&str]) -> Result<Vec<u8>> {
    checked(git(folder, args).output().context(tr!("cannot run git"))?)
}

pub fn run_for_text(folder: &Path, args: &[&str]) -> Result<String> {
    Ok(String::from_utf8_lossy(&run(folder, args)?).trim_end().to_owned())
}

/// Runs git with `input` on its stdin.
pub fn run_with_input(folder: &Path, args: &[&str], input: Vec<u8>) -> Result<Vec<u8>> {
    let (reader, mut writer) = io::pipe()?;
    // git may write output before it has read all input, so a single thread could deadlock.
    std::thread::spawn(move || writer.write_all(&input));
    checked(git(folder, args).stdin(reader).output().context(tr!("cannot run git"))?)
}

/// The fields of an output in which each field ends with a NUL.
pub fn fields(listing: &[u8]) -> impl Iterator<Item = &[u8]> {
    listing.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

fn checked(output: Output) -> Result<Vec<u8>> {
    if !output.status.success() {
        // The whole of stderr is shown, since git's advice (about `safe.directory`, say) comes last.
        bail!("{}", plain_line(&String::from_utf8_lossy(&output.stderr)));
    }
    Ok(output.stdout)
}

fn run_for_line(folder: &Path, args: &[&str]) -> Option<Vec<u8>> {
    let mut line = run(folder, args).ok()?;
    line.pop_if(|byte| *byte == b'\n');
    (!line.is_empty()).then_some(line)
}

fn run_for_path(folder: &Path, args: &[&str]) -> Option<PathBuf> {
    Some(folder.join(OsStr::from_bytes(&run_for_line(folder, args)?)))
}
