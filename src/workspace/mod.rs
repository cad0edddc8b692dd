//! Watches the user's working tree and keeps byte-exact snapshots of it in a private store.
//!
//! The watcher reports paths that may have changed, called hints (`watch`). A scanner for each watched folder
//! reads the covered ones (`scan`, `coverage`), copies what changed into the store (`capture`, `store`, `object_db`,
//! `pool`) and updates its in-memory copy of the tree (`mirror`). Only the folders above a change are written again
//! (`tree`), so the cost of a snapshot depends on the change and not on the size of the tree. Files that a call names
//! elsewhere are checked one by one (`prepare`, `named`), and so is git's own state (`repositories`). A `manifest`
//! lists all of these.
//!
//! What must stay true:
//!
//! - Only `restore` writes in the user's tree, and only `repositories::restore` in a `.git`. A snapshot uses neither.
//! - A snapshot sees every write that returned before it was asked for, and is durable before the journal names it.
//! - A file is reported as added only if it was not there before, since a rollback would delete it.
//! - The user is told of each project file that is left out.
//! - Only the content of a project file is ever shown.
//!
//! Everything here blocks the host's main loop. That is intended: no call may run before its files are stored.

mod capture;
mod clues;
mod coverage;
mod disk;
mod git;
mod git_patch;
mod head;
mod lines;
mod manifest;
mod merge;
mod mirror;
mod named;
mod notices;
mod object_db;
mod paths;
mod pool;
mod prehash;
mod prepare;
mod renames;
mod reopen;
mod repositories;
mod restore;
mod root;
mod scan;
mod seed;
mod spelling;
mod store;
mod stored;
#[cfg(test)]
mod tests;
mod tree;
mod uncommitted;
mod watch;

use std::fs;
use std::path::{self, Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use git2::{ObjectType, Oid};

use self::capture::Capture;
use self::manifest::Manifest;
use self::named::NamedFiles;
use self::repositories::Repositories;
use self::scan::Scanner;
use self::store::Store;
use self::tree::Difference;
use crate::facts::{BlobId, Change, Place, Seen, Snapshot, Surroundings, Target, TreeId, hash, places};
use crate::text::path_text;

pub use self::capture::Limits;
pub use self::coverage::is_remade_by_tools;
pub use self::git::{
    branch, git as git_command, internal_path as git_internal_path, is_linked_worktree, staged_contents,
    worktrees,
};
pub use self::head::Head;
pub use self::paths::resolve as resolve_path;
pub use self::pool::Pool;
pub use self::root::find_root;
pub use self::store::create_repository;
pub use self::stored::{CopiedContents, StoredSnapshots};

/// Without a watcher, the pause between two scans is this many times as long as a scan took.
const PAUSE_PER_SCAN: u32 = 20;
const MAX_LISTED_FILES: usize = 5_000;
const MIN_PAUSE: Duration = Duration::from_secs(1);
/// Each folder takes a watcher and a thread.
const MAX_WATCHED_FOLDERS: usize = 24;

/// Which files a snapshot looks at.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// The files that a watcher has reported.
    Hinted,
    /// This finds writes through memory maps and hard links too.
    Everything,
}

#[derive(Clone, Default)]
pub struct Settings {
    pub limits: Limits,
    pub surroundings: Surroundings,
    /// The user's own ignore file.
    pub global_excludes: Option<PathBuf>,
    /// Files and folders that are never captured. A folder that contains the root has no effect here.
    pub off_limits: Vec<PathBuf>,
    pub pool: Option<Pool>,
}

impl Settings {
    pub fn new(root: &Path, state: &Path, surroundings: Surroundings, off_limits: Vec<PathBuf>) -> Self {
        let global_excludes = git::global_excludes(root);
        let pool = Some(Pool::in_state_folder(state));
        Self { limits: Limits::default(), surroundings, global_excludes, off_limits, pool }
    }
}

/// One run's view of the files that its agent works on.
pub struct Workspace {
    /// The paths of changes are relative to this folder.
    root: PathBuf,
    settings: Settings,
    /// One for each watched folder.
    scanners: Vec<Scanner>,
    /// Folders that the agent works in, but that are not projects. There, only the files that calls name are checked.
    unwatched_folders: Vec<PathBuf>,
    named: NamedFiles,
    /// The running calls' targets in which no watcher would see a new file.
    open_targets: Vec<Target>,
    /// The temporary files that the agent made itself.
    agents_scratch: Seen,
    repositories: Repositories,
    capture: Capture,
    latest: SnapshotIds,
    next_scan_due: Instant,
}

struct SnapshotIds {
    tree: Oid,
    manifest: Oid,
}

impl Workspace {
    /// Takes the baseline of `root` into `store`, which is created or, for a resumed run, added to.
    pub fn open(root: &Path, store: &Path, mut settings: Settings) -> Result<Self> {
        let root = readable(root)?;
        let objects = Store::create(store, settings.pool.clone()).with_context(|| cannot_store(store))?;
        let off_limits =
            settings.off_limits.iter().filter_map(|path| paths::resolve(&path::absolute(path).ok()?));
        settings.off_limits =
            off_limits.chain([objects.folder().to_owned()]).filter(|path| !root.starts_with(path)).collect();
        let mut workspace = Self {
            capture: Capture::new(&root, objects, settings.limits),
            root: root.clone(),
            named: NamedFiles::new(settings.surroundings.clone()),
            settings,
            scanners: Vec::new(),
            unwatched_folders: Vec::new(),
            open_targets: Vec::new(),
            agents_scratch: Seen::default(),
            repositories: Repositories::default(),
            latest: SnapshotIds { tree: Oid::ZERO_SHA1, manifest: Oid::ZERO_SHA1 },
            next_scan_due: Instant::now(),
        };
        let baseline = |workspace: &mut Self| {
            workspace.add_folder(&root)?;
            workspace.latest = workspace.write()?;
            workspace.capture.store.flush()
        };
        baseline(&mut workspace).with_context(|| cannot_store(store))?;
        Ok(workspace)
    }

    /// Covers another folder that the agent works in. Returns its canonical path, unless it was covered already.
    pub fn add_folder(&mut self, folder: &Path) -> Result<Option<PathBuf>> {
        let folder = readable(folder)?;
        let is_covered =
            self.scanner_of(&folder).is_some_and(|it| it.place_of(&folder) == Some(Place::Project));
        if is_covered || self.unwatched_folders.contains(&folder) {
            return Ok(None);
        }
        if let Some(why) = root::why_no_project(&folder, &self.settings) {
            let notice = tr!(
                "%{folder} %{why}, so only the files that calls name are counted and kept there",
                folder = folder.display(),
                why
            );
            self.capture.notices.warn(&notice);
            self.unwatched_folders.push(folder.clone());
            return Ok(Some(folder));
        }
        ensure!(
            self.scanners.len() < MAX_WATCHED_FOLDERS,
            tr!(
                "a run watches at most %{max_watched_folders} folders",
                max_watched_folders = MAX_WATCHED_FOLDERS
            )
        );
        let mut settings = self.settings.clone();
        settings.off_limits.extend(self.scanners.iter().map(|scanner| scanner.root.clone()));
        let scanner = Scanner::start(&folder, &settings, &mut self.capture)?;
        self.repositories.follow(scanner.coverage.repositories().collect(), &mut self.capture)?;
        self.scanners.push(scanner);
        self.named.forget_within(&folder);
        Ok(Some(folder))
    }

    /// Makes the paths of later changes relative to another folder, which must be covered.
    pub fn set_root(&mut self, root: PathBuf) {
        self.root = root;
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The latest snapshot's [`Snapshot::tree`], which at first is the baseline's.
    pub fn tree(&self) -> TreeId {
        TreeId(self.latest.tree.to_string())
    }

    pub fn manifest(&self) -> TreeId {
        TreeId(self.latest.manifest.to_string())
    }

    /// Whether a snapshot is worth taking: a watcher has reported something, or a scan is due.
    pub fn is_dirty(&self) -> bool {
        let is_due = Instant::now() >= self.next_scan_due;
        self.scanners.iter().any(|scanner| scanner.has_hints().unwrap_or(is_due))
            || (is_due && self.named.has_active_files())
    }

    /// Captures every write that returned before this call. `None` if nothing changed.
    ///
    /// The snapshot stays in memory until [`Self::persist`], so that a full disk does not mix the changes of two authors.
    /// After an error the workspace can still be used, and the next snapshot has the changes.
    pub fn capture(&mut self, reach: Reach) -> Result<Option<Snapshot>> {
        self.take_snapshot(reach, false)
    }

    /// A snapshot that checks every file, and is durable at once.
    pub fn rescan(&mut self) -> Result<Option<Snapshot>> {
        self.take_snapshot(Reach::Everything, true)
    }

    /// Makes the snapshots so far durable. After an error, this can be tried again.
    pub fn persist(&mut self) -> Result<()> {
        let store = &mut self.capture.store;
        store.flush().with_context(|| cannot_store(store.folder()))
    }

    /// Makes the next snapshot read the repository that contains `folder`, even if git's files look unchanged.
    pub fn expect_git_in(&mut self, folder: &Path) -> Result<()> {
        match folder.ancestors().find(|top| top.join(".git").exists()) {
            Some(top) if self.scanner_of(top).is_some() => {
                self.repositories.expect_change(top, &mut self.capture)
            }
            _ => Ok(()),
        }
    }

    /// What a file at the resolved `path` is to the run. The file need not exist.
    pub fn place_of(&self, path: &Path) -> Place {
        let surroundings = &self.settings.surroundings;
        let is_ours = self.settings.off_limits.iter().any(|ours| path.starts_with(ours));
        if is_ours || path.parent().is_some_and(|folder| folder.iter().any(|name| name == ".git")) {
            return Place::Scratch;
        }
        match self.scanner_of(path).and_then(|scanner| scanner.place_of(path)) {
            // The scanner skips a checkout that we do not watch, but that checkout is somebody's work.
            Some(Place::Scratch) if self.is_in_other_checkout(path) => Place::Outside,
            Some(place) => place,
            None if path.ends_with(".git") && !path.is_dir() => Place::Scratch,
            None if self.scanner_of(path).is_none() && surroundings.is_scratch(path, &self.root) => {
                Place::Scratch
            }
            None if self.unwatched_folders.iter().any(|folder| path.starts_with(folder)) => Place::Project,
            None => Place::Outside,
        }
    }

    /// The [`Change::path`] and the place under which a write to the absolute `path` would be reported.
    ///
    /// The file need not exist, and symlinks are followed as a write would follow them. `None` for a folder.
    pub fn locate(&self, path: &Path) -> Option<(String, Place)> {
        let path = paths::resolve(&self.root.join(path)).filter(|path| !path.is_dir())?;
        Some((self.name_of(&path), self.place_of(&path)))
    }

    /// The content that the latest snapshot has at a [`Change::path`].
    pub fn content(&self, path: &str) -> Option<BlobId> {
        self.file(&self.path_of(path)).map(|file| file.entry.blob_id())
    }

    /// The covered files in the absolute `folder` at the last snapshot. The list ends after a few thousand files.
    pub fn covered_within(&self, folder: &Path) -> Vec<String> {
        let mut pending =
            if folder.is_symlink() { Vec::new() } else { Vec::from_iter(paths::resolve(folder)) };
        let Some(Scanner { mirror, .. }) = pending.first().and_then(|folder| self.scanner_of(folder)) else {
            return Vec::new();
        };
        let mut files = Vec::new();
        while files.len() < MAX_LISTED_FILES
            && let Some(folder) = pending.pop()
        {
            let names = mirror.folder(&folder).into_iter().flat_map(mirror::Folder::names);
            for path in names.map(|name| folder.join(name)) {
                match mirror.node(&path).and_then(mirror::Node::entry) {
                    Some(_) => files.push(self.name_of(&path)),
                    None => pending.push(path),
                }
            }
        }
        files
    }

    /// Lines added and removed between two stored contents.
    pub fn lines_between(&self, before: Option<&BlobId>, after: Option<&BlobId>) -> Option<(u32, u32)> {
        lines::between(&self.capture.store, before, after)
    }

    /// The text of each `.env` file among `changes`. With `None`, the text of every stored `.env` file.
    pub fn env_files(&self, changes: Option<&[Change]>) -> Vec<Vec<u8>> {
        let store = &self.capture.store;
        let Some(changes) = changes else {
            return stored::env_files(store, self.latest.manifest).unwrap_or_default();
        };
        let changed = changes.iter().filter(|change| places::is_env_file(Path::new(&change.path)));
        changed.filter_map(|change| stored::text_of(store, change.after.as_ref()?)).collect()
    }

    /// The new warnings about what snapshots leave out: one line each, and none twice.
    pub fn take_notices(&mut self) -> Vec<String> {
        self.capture.notices.take()
    }

    /// The [`Change::path`] of an absolute path.
    pub fn name_of(&self, path: &Path) -> String {
        path_text::escape(paths::relative(&self.root, path))
    }

    fn path_of(&self, name: &str) -> PathBuf {
        self.root.join(path_text::unescape(name))
    }

    /// The scanner of the innermost watched folder that contains `path`.
    fn scanner_of(&self, path: &Path) -> Option<&Scanner> {
        let holders = self.scanners.iter().filter(|scanner| path.starts_with(&scanner.root));
        holders.max_by_key(|scanner| scanner.root.as_os_str().len())
    }

    fn is_watched(&self, path: &Path) -> bool {
        let is_covered =
            |scanner: &Scanner| matches!(scanner.place_of(path), Some(Place::Project | Place::Ignored));
        self.scanner_of(path).is_some_and(|scanner| is_covered(scanner) && scanner.follows(path))
    }

    /// Whether a watcher would see a new file in `folder`.
    fn is_watched_folder(&self, folder: &Path) -> bool {
        self.is_watched(&folder.join("new"))
    }

    fn is_in_other_checkout(&self, path: &Path) -> bool {
        let mut folders =
            path.ancestors().take_while(|folder| self.scanners.iter().all(|it| it.root != *folder));
        let top = folders.find(|folder| is_linked_worktree(folder));
        top.is_some_and(|top| !self.settings.surroundings.is_scratch(path, top))
    }

    fn file(&self, path: &Path) -> Option<mirror::FileState> {
        let watched = self.scanner_of(path).and_then(|scanner| scanner.mirror.node(path)?.file());
        watched.or_else(|| self.named.file(path))
    }

    fn take_snapshot(&mut self, reach: Reach, is_durable: bool) -> Result<Option<Snapshot>> {
        let started = Instant::now();
        let outcome = self.update(reach).and_then(|()| self.commit(reach, is_durable));
        self.next_scan_due = Instant::now() + MIN_PAUSE.max(started.elapsed() * PAUSE_PER_SCAN);
        outcome.with_context(|| cannot_store(self.capture.store.folder()))
    }

    fn update(&mut self, reach: Reach) -> Result<()> {
        if self.is_dirty() {
            self.repositories.wait_for_checkout();
        }
        // When the agent removes a worktree, the files in it do not count as deleted from the project.
        let is_removed = |scanner: &Scanner| scanner.is_worktree && !scanner.root.exists();
        self.scanners.retain(|scanner| !is_removed(scanner));
        for scanner in &mut self.scanners {
            scanner.update(reach, &mut self.capture)?;
        }
        self.follow_new_files();
        self.named.update(reach, &mut self.capture)
    }

    fn commit(&mut self, reach: Reach, is_durable: bool) -> Result<Option<Snapshot>> {
        self.repositories.update(reach, &mut self.capture)?;
        let ids = self.write()?;
        if is_durable {
            self.capture.store.flush()?;
        }
        let watched = self.scanners.iter().flat_map(|scanner| scanner.mirror.differences());
        let mut snapshot =
            describe(&self.capture.store, &self.root, watched.chain(self.named.differences()).collect())?;
        for scanner in &mut self.scanners {
            scanner.mirror.clear_edits();
        }
        self.named.clear_edits();
        self.add_git_events(&mut snapshot);
        let has_events = !snapshot.folders.is_empty() || !snapshot.git_events.is_empty();
        let has_changed = has_events || ids.manifest != self.latest.manifest;
        self.latest = ids;
        Ok(has_changed.then(|| Snapshot { tree: self.tree(), manifest: Some(self.manifest()), ..snapshot }))
    }

    /// Stores what has changed.
    fn write(&mut self) -> Result<SnapshotIds> {
        let mut manifest =
            Manifest { named: Some(self.named.write(&mut self.capture)?), ..Manifest::default() };
        manifest.repositories = self.repositories.kept().collect();
        // The project's id is the first folder's tree, mixed with a digest of all other folders and named files.
        // An added folder contributes 0 to the digest until one of its files changes.
        let mut first = None;
        let mut digest = self.named.digest();
        for (index, scanner) in self.scanners.iter_mut().enumerate() {
            let trees = scanner.mirror.write(&mut self.capture.store)?;
            manifest.folders.insert(scanner.root.clone(), trees);
            if index == 0 {
                first = trees.project;
            } else {
                digest ^=
                    hash((&scanner.root, trees.project)) ^ hash((&scanner.root, scanner.baseline.project));
            }
        }
        let first = first.map_or_else(|| tree::write(&mut self.capture.store, Vec::new()), Ok)?;
        let tree = if digest == 0 {
            first
        } else {
            store::object_id(ObjectType::Tag, format!("{first} {digest}").as_bytes())
        };
        Ok(SnapshotIds { tree, manifest: manifest.write(&mut self.capture.store)? })
    }
}

/// Describes `differences`, whose paths are absolute, as a snapshot that has no ids yet.
fn describe(store: &Store, root: &Path, mut differences: Vec<Difference>) -> Result<Snapshot> {
    for difference in &mut differences {
        difference.path = paths::relative(root, &difference.path).to_owned();
    }
    let (mut folders, files): (Vec<_>, Vec<_>) = differences.into_iter().partition(Difference::is_folder);
    folders.sort_by(|left, right| left.path.cmp(&right.path));
    let folder = |difference: Difference| Change {
        path: format!("{}/", path_text::escape(&difference.path)),
        before: difference.before.map(tree::TreeEntry::blob_id),
        after: difference.after.map(tree::TreeEntry::blob_id),
        ..Change::default()
    };
    let folders = folders.into_iter().map(folder).collect();
    Ok(Snapshot { changes: lines::changes(store, files)?, folders, ..Snapshot::default() })
}

fn readable(folder: &Path) -> Result<PathBuf> {
    fs::read_dir(folder)
        .and_then(|_| folder.canonicalize())
        .with_context(|| tr!("cannot read the folder %{folder}", folder = folder.display()))
}

fn cannot_store(store: &Path) -> String {
    tr!(
        "cannot store a snapshot in %{store} (is it writable, and is there room on its disk?)",
        store = store.display()
    )
}
