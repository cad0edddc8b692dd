//! Copies one file's raw bytes into the store, within the limits on disk use.
//!
//! A file that cannot be captured still gets an entry, computed from its size and modification time,
//! so that its changes are counted.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, Metadata};
use std::io::{self, Seek};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use git2::{ObjectType, Oid};

use super::disk::Stamp;
use super::notices::Notices;
use super::prehash::Prehasher;
use super::seed::Seed;
use super::store::{LARGE_BYTES, Store, hash_and_copy, object_id};
use super::tree::{EntryKind, TreeEntry};
use super::{disk, git, paths};
use crate::facts::{Place, places};

/// In one run, the files that are exempt from the usual limits may take this many times `call_bytes`.
const CALLS_OF_FULL_SIZE: u64 = 4;

/// Bounds on a workspace's time, memory and disk. Bytes are counted before compression.
#[derive(Clone, Copy)]
pub struct Limits {
    pub file_bytes: u64,
    /// For all versions of one file, so that a growing log cannot use up the space for other files.
    pub history_bytes: u64,
    /// For what a baseline (a folder's first snapshot) adds to the store. Source and bulk data each get this much.
    pub baseline_bytes: u64,
    /// For all later snapshots together. Source and bulk data each get this much.
    pub run_bytes: u64,
    /// For the files that one call is about to change. The limits above do not apply to those files.
    pub call_bytes: u64,
    /// How many untracked names a baseline watches. Later snapshots may add as many again.
    pub names: usize,
    /// Like `names`, inside ignored folders. Also, how many files one call may name outside the project.
    pub ignored_names: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            file_bytes: 64 << 20,
            history_bytes: 200 << 20,
            baseline_bytes: 256 << 20,
            run_bytes: 1 << 30,
            call_bytes: 2 << 30,
            names: 100_000,
            ignored_names: 10_000,
        }
    }
}

/// The bytes that may still be added. Bulk data has its own quota, so it never takes the space for source.
#[derive(Clone, Copy)]
struct Quota {
    source: u64,
    bulk: u64,
}

impl Quota {
    fn of(bytes: u64) -> Self {
        Self { source: bytes, bulk: bytes }
    }
}

/// A file or a symlink to be captured.
pub struct FileToCapture<'a> {
    pub path: &'a Path,
    pub metadata: &'a Metadata,
    pub previous: Option<TreeEntry>,
    pub place: Place,
    pub is_tracked: &'a dyn Fn() -> bool,
}

impl FileToCapture<'_> {
    /// Whether the file was left out before, and has not changed since.
    pub fn is_unchanged_and_uncaptured(&self) -> bool {
        self.previous
            .is_some_and(|entry| entry.kind == EntryKind::Uncaptured && entry == uncaptured(self.metadata))
    }
}

pub struct Capture {
    pub store: Store,
    pub notices: Notices,
    pub limits: Limits,
    /// The files whose present content the store lacks, each with the reason.
    pub left_out: BTreeMap<PathBuf, String>,
    /// The files that are exempt from the usual limits, each for as long as it has this size and date.
    exempt: HashMap<PathBuf, TreeEntry>,
    exempt_bytes_left: u64,
    /// The paths in notices are relative to this folder.
    root: PathBuf,
    baseline: Option<BaselineCapture>,
    quota: Quota,
    /// What each file has added to the store since its baseline.
    histories: HashMap<PathBuf, u64>,
}

struct BaselineCapture {
    quota: Quota,
    seed: Option<Seed>,
    prehash: Option<Prehasher>,
}

/// Why a content is not in the store.
enum CaptureError {
    Vanished,
    LeftOut(String),
    /// The store has failed, and so the whole snapshot fails.
    Store(anyhow::Error),
}

/// An error in reading the user's file.
impl From<io::Error> for CaptureError {
    fn from(error: io::Error) -> Self {
        if disk::has_vanished(&error) { Self::Vanished } else { Self::LeftOut(error.to_string()) }
    }
}

impl Capture {
    pub fn new(root: &Path, store: Store, limits: Limits) -> Self {
        Self {
            store,
            notices: Notices::default(),
            limits,
            left_out: BTreeMap::new(),
            exempt: HashMap::new(),
            exempt_bytes_left: CALLS_OF_FULL_SIZE * limits.call_bytes,
            root: root.to_owned(),
            baseline: None,
            quota: Quota::of(limits.run_bytes),
            histories: HashMap::new(),
        }
    }

    /// Starts the first snapshot of `folder`. The `tracked` paths are relative to `folder`.
    pub fn begin_baseline(&mut self, folder: &Path, tracked: Vec<Box<[u8]>>) -> Result<()> {
        let seed = Seed::from_repository(folder, &self.store)?;
        // All worktrees of a repository have one objects folder.
        let project = seed.as_ref().map_or(folder, Seed::objects);
        self.store.begin_baseline(git::key_of(project))?;
        let prehash = seed.as_ref().map(|_| Prehasher::start(folder, tracked, LARGE_BYTES - 1));
        self.baseline = Some(BaselineCapture { quota: Quota::of(self.limits.baseline_bytes), seed, prehash });
        Ok(())
    }

    pub fn end_baseline(&mut self) -> Result<()> {
        let seed = self.baseline.take().and_then(|baseline| baseline.seed);
        self.notices.end_baseline();
        self.store.end_baseline()?;
        Ok(seed.map_or(Ok(()), Seed::finish)?)
    }

    /// Exempts a file's present content from the usual limits. Returns whether the run has space for that.
    pub fn exempt(&mut self, path: &Path, metadata: &Metadata) -> bool {
        let Some(bytes_left) = self.exempt_bytes_left.checked_sub(metadata.len()) else { return false };
        self.exempt_bytes_left = bytes_left;
        self.exempt.insert(path.to_owned(), uncaptured(metadata));
        true
    }

    fn is_exempt(&self, file: &FileToCapture) -> bool {
        self.exempt.get(file.path).is_some_and(|summary| *summary == uncaptured(file.metadata))
    }

    /// The entry for a file, or `None` if it has vanished.
    pub fn file(&mut self, file: &FileToCapture) -> Result<Option<TreeEntry>> {
        let FileToCapture { path, metadata, previous, .. } = *file;
        if file.is_unchanged_and_uncaptured() && !self.is_exempt(file) {
            return Ok(previous);
        }
        self.left_out.remove(path);
        let kind = if metadata.is_symlink() { EntryKind::Symlink } else { EntryKind::File };
        match self.content(file) {
            Ok(id) => Ok(Some(TreeEntry::new(kind, metadata.mode(), id))),
            Err(CaptureError::Store(error)) => Err(error),
            Err(CaptureError::Vanished) => Ok(None),
            Err(CaptureError::LeftOut(reason)) => {
                // Nobody expects a copy of an ignored data set, and a call that would destroy it is held.
                if file.place == Place::Project {
                    self.notices.not_captured(paths::relative(&self.root, path), &reason);
                }
                self.left_out.insert(path.to_owned(), reason);
                Ok(Some(uncaptured(metadata)))
            }
        }
    }

    /// Finds the file's content in the store, or adds it. The ways that need no read of the file are tried first.
    fn content(&mut self, file: &FileToCapture) -> Result<Oid, CaptureError> {
        let FileToCapture { path, metadata, .. } = *file;
        let prehash = self.baseline.as_ref().and_then(|baseline| baseline.prehash.as_ref());
        if let Some(id) = prehash.and_then(|prehash| prehash.take(Stamp::of(metadata)))
            && self.find_or_link(id, metadata.len())?
        {
            return Ok(id);
        }
        let is_exempt = self.is_exempt(file);
        let max_bytes = if is_exempt { self.limits.call_bytes } else { self.limits.file_bytes };
        if metadata.len() > max_bytes {
            return Err(CaptureError::LeftOut(tr!(
                "it is larger than %{max_bytes} MiB",
                max_bytes = max_bytes >> 20
            )));
        }
        let is_large = metadata.len() >= LARGE_BYTES;
        let stable = if is_large { Stamp::if_stable(metadata, SystemTime::now()) } else { None };
        if let Some(id) = stable.and_then(|stamp| self.store.pool.as_ref()?.content_with(stamp))
            && self.find_or_link(id, metadata.len())?
        {
            return Ok(id);
        }
        let shortage = if is_exempt { None } else { self.shortage(file) };
        // A tracked file is read even when there is no space, since the store may have its bytes already.
        let holds_tracked_files = self.baseline.as_ref().is_none_or(|baseline| baseline.seed.is_some());
        let was_captured = file.previous.is_some_and(|entry| entry.kind != EntryKind::Uncaptured);
        if let Some(reason) = shortage
            && !(was_captured || (holds_tracked_files && (file.is_tracked)()))
        {
            return Err(CaptureError::LeftOut(reason.to_owned()));
        }
        if !is_large {
            return self.small_content(file, shortage);
        }
        let id = self.large_content(file, shortage)?;
        if let Some(stamp) = stable
            && Stamp::at(path) == Some(stamp)
            && let Some(pool) = &self.store.pool
        {
            pool.remember(stamp, id);
        }
        Ok(id)
    }

    fn small_content(&mut self, file: &FileToCapture, shortage: Option<&str>) -> Result<Oid, CaptureError> {
        let bytes = if file.metadata.is_symlink() {
            fs::read_link(file.path)?.into_os_string().into_vec()
        } else {
            disk::read_file(file.path, self.limits.file_bytes.max(LARGE_BYTES))?
        };
        let id = object_id(ObjectType::Blob, &bytes);
        if !self.find_or_link(id, bytes.len() as u64)? {
            self.charge(file, shortage)?;
            self.store.add(id, bytes).map_err(CaptureError::Store)?;
        }
        Ok(id)
    }

    /// Hashes the file before it copies anything, since most large files are in the store already.
    fn large_content(&mut self, file: &FileToCapture, shortage: Option<&str>) -> Result<Oid, CaptureError> {
        let size = file.metadata.len();
        let (_, mut source) = disk::open_file(file.path)?;
        let id = hash_and_copy(&source, size, &mut io::sink())?;
        if self.find_or_link(id, size)? {
            return Ok(id);
        }
        self.charge(file, shortage)?;
        let added = source.rewind().and_then(|()| self.store.add_large(source, size));
        added.map_err(|error| CaptureError::LeftOut(error.to_string()))
    }

    /// Whether the store has this content, or can link it from another run or from the user's repository.
    fn find_or_link(&mut self, id: Oid, size: u64) -> Result<bool, CaptureError> {
        let mut search = || {
            if self.store.find_or_link(id)? || (size >= LARGE_BYTES && self.store.find_or_link_large(id)?) {
                return Ok(true);
            }
            let seed = self.baseline.as_mut().and_then(|baseline| baseline.seed.as_mut());
            seed.map_or(Ok(false), |seed| seed.link_loose(id, usize::try_from(size)?, &self.store))
        };
        search().map_err(CaptureError::Store)
    }

    /// The reason, if there is no space for this content.
    fn shortage(&mut self, file: &FileToCapture) -> Option<&'static str> {
        let size = file.metadata.len();
        if self.histories.get(file.path).is_some_and(|stored| stored + size > self.limits.history_bytes) {
            Some(tr!("its earlier versions take too much room"))
        } else if size > *self.quota_for(file) {
            Some(tr!("the tree is too big to capture whole"))
        } else {
            None
        }
    }

    /// Takes the file's size from the quota. Fails if there is a `shortage`.
    fn charge(&mut self, file: &FileToCapture, shortage: Option<&str>) -> Result<(), CaptureError> {
        if let Some(reason) = shortage {
            return Err(CaptureError::LeftOut(reason.to_owned()));
        }
        if self.is_exempt(file) {
            return Ok(());
        }
        let quota = self.quota_for(file);
        *quota = quota.saturating_sub(file.metadata.len());
        if self.baseline.is_none() {
            *self.histories.entry(file.path.to_owned()).or_default() += file.metadata.len();
        }
        Ok(())
    }

    fn quota_for(&mut self, file: &FileToCapture) -> &mut u64 {
        let quota = self.baseline.as_mut().map_or(&mut self.quota, |baseline| &mut baseline.quota);
        let is_source = file.metadata.len() < LARGE_BYTES
            && match file.place {
                Place::Project => places::is_source(file.path) || (file.is_tracked)(),
                _ => places::is_env_file(file.path),
            };
        if is_source { &mut quota.source } else { &mut quota.bulk }
    }
}

/// The entry for a file whose content is not stored. The entry changes with the file's mode, size and date.
pub fn uncaptured(metadata: &Metadata) -> TreeEntry {
    let summary =
        format!("{:o} {} {}.{}", metadata.mode(), metadata.len(), metadata.mtime(), metadata.mtime_nsec());
    TreeEntry::new(EntryKind::Uncaptured, 0, object_id(ObjectType::Commit, summary.as_bytes()))
}

/// Whether `entry` is of a file that was left out, and the file at `path` still has that mode, size and date.
pub fn is_unchanged_since_left_out(path: &Path, entry: TreeEntry) -> bool {
    entry.kind == EntryKind::Uncaptured
        && fs::symlink_metadata(path).is_ok_and(|now| uncaptured(&now) == entry)
}
