//! Copies one file's raw bytes into the store, within the limits on disk use.
//!
//! A file that cannot be captured still gets an entry, which follows its size and modification time,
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
use super::lookahead::Lookahead;
use super::notices::Notices;
use super::seed::Seed;
use super::store::{LARGE_BYTES, Store, hash_and_copy, object_id};
use super::tree::{Entry, Kind};
use super::{disk, git, paths};
use crate::facts::{Place, places};

/// A run may keep this many times `call_bytes` past the usual limits.
const CALLS_OF_FULL_SIZE: u64 = 4;

/// Bounds on a workspace's time, memory and disk. Bytes are counted before compression.
#[derive(Clone, Copy)]
pub struct Limits {
    pub file_bytes: u64,
    /// For all versions of one file, so that a growing log cannot use up the room of the others.
    pub history_bytes: u64,
    /// For what a baseline adds to the store. Source and bulk data each get this much.
    pub baseline_bytes: u64,
    /// The same, for all later snapshots together.
    pub run_bytes: u64,
    /// For the files that one call is about to change. The limits above do not apply to those.
    pub call_bytes: u64,
    /// How many names a baseline follows beyond what git tracks. Later snapshots may add as many.
    pub names: usize,
    /// The same, inside ignored folders. Also, how many files one call may name outside the project.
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

/// The bytes that may still be added. Bulk data has room of its own, so it never crowds out source.
#[derive(Clone, Copy)]
struct Room {
    source: u64,
    bulk: u64,
}

impl Room {
    fn of(bytes: u64) -> Self {
        Self { source: bytes, bulk: bytes }
    }
}

/// A file or a symlink to be captured.
pub struct Subject<'a> {
    pub path: &'a Path,
    pub metadata: &'a Metadata,
    pub previous: Option<Entry>,
    pub place: Place,
    pub is_tracked: &'a dyn Fn() -> bool,
}

impl Subject<'_> {
    /// Whether the file is as it was when it was left out.
    pub fn is_unchanged_and_uncaptured(&self) -> bool {
        self.previous
            .is_some_and(|entry| entry.kind == Kind::Uncaptured && entry == uncaptured(self.metadata))
    }
}

pub struct Capture {
    pub store: Store,
    pub notices: Notices,
    pub limits: Limits,
    /// The files whose present content the store lacks, each with the reason.
    pub left_out: BTreeMap<PathBuf, String>,
    /// The files that are captured past the usual limits, each for as long as it has this size and date.
    exempt: HashMap<PathBuf, Entry>,
    exempt_bytes_left: u64,
    /// Notices name a file from here.
    root: PathBuf,
    baseline: Option<Baseline>,
    room: Room,
    /// What each file has added to the store since its baseline.
    histories: HashMap<PathBuf, u64>,
}

struct Baseline {
    room: Room,
    seed: Option<Seed>,
    lookahead: Option<Lookahead>,
}

/// Why a content is not in the store.
enum Miss {
    Vanished,
    LeftOut(String),
}

impl From<io::Error> for Miss {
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
            room: Room::of(limits.run_bytes),
            histories: HashMap::new(),
        }
    }

    /// Starts the first snapshot of `folder`. The `tracked` files are relative to it.
    pub fn begin_baseline(&mut self, folder: &Path, tracked: Vec<Box<[u8]>>) -> Result<()> {
        let seed = Seed::plant(folder, &self.store)?;
        // All worktrees of a repository have one objects folder.
        let project = seed.as_ref().map_or(folder, Seed::objects);
        self.store.begin_baseline(git::key_of(project))?;
        let lookahead = seed.as_ref().map(|_| Lookahead::start(folder, tracked, LARGE_BYTES - 1));
        self.baseline = Some(Baseline { room: Room::of(self.limits.baseline_bytes), seed, lookahead });
        Ok(())
    }

    pub fn end_baseline(&mut self) -> Result<()> {
        let seed = self.baseline.take().and_then(|baseline| baseline.seed);
        self.notices.end_baseline();
        self.store.end_baseline()?;
        Ok(seed.map_or(Ok(()), Seed::finish)?)
    }

    /// Lifts the usual limits for a file's present content. Returns whether the run has room for that.
    pub fn exempt(&mut self, path: &Path, metadata: &Metadata) -> bool {
        let Some(bytes_left) = self.exempt_bytes_left.checked_sub(metadata.len()) else { return false };
        self.exempt_bytes_left = bytes_left;
        self.exempt.insert(path.to_owned(), uncaptured(metadata));
        true
    }

    fn is_exempt(&self, file: &Subject) -> bool {
        self.exempt.get(file.path).is_some_and(|facts| *facts == uncaptured(file.metadata))
    }

    /// The entry for a file, or `None` if it has vanished.
    pub fn file(&mut self, file: &Subject) -> Result<Option<Entry>> {
        let Subject { path, metadata, previous, .. } = *file;
        if file.is_unchanged_and_uncaptured() && !self.is_exempt(file) {
            return Ok(previous);
        }
        self.left_out.remove(path);
        let kind = if metadata.is_symlink() { Kind::Symlink } else { Kind::File };
        match self.content(file)? {
            Ok(id) => Ok(Some(Entry::new(kind, metadata.mode(), id))),
            Err(Miss::Vanished) => Ok(None),
            Err(Miss::LeftOut(reason)) => {
                // Nobody expects a copy of an ignored data set, and a call that would destroy it is held.
                if file.place == Place::Project {
                    self.notices.not_captured(paths::relative(&self.root, path), &reason);
                }
                self.left_out.insert(path.to_owned(), reason);
                Ok(Some(uncaptured(metadata)))
            }
        }
    }

    /// The outer error is the store's, and fails the snapshot.
    fn content(&mut self, file: &Subject) -> Result<Result<Oid, Miss>> {
        let Subject { path, metadata, .. } = *file;
        let lookahead = self.baseline.as_ref().and_then(|baseline| baseline.lookahead.as_ref());
        if let Some(id) = lookahead.and_then(|lookahead| lookahead.take(Stamp::of(metadata)))
            && self.finds(id, metadata.len())?
        {
            return Ok(Ok(id));
        }
        let is_exempt = self.is_exempt(file);
        let max_bytes = if is_exempt { self.limits.call_bytes } else { self.limits.file_bytes };
        if metadata.len() > max_bytes {
            return Ok(Err(Miss::LeftOut(format!("it is larger than {} MiB", max_bytes >> 20))));
        }
        let is_large = metadata.len() >= LARGE_BYTES;
        let settled = Stamp::if_settled(metadata, SystemTime::now()).filter(|_| is_large);
        if let Some(id) = settled.and_then(|stamp| self.store.content_with(stamp))
            && self.finds(id, metadata.len())?
        {
            return Ok(Ok(id));
        }
        let shortage = if is_exempt { None } else { self.shortage(file) };
        // A tracked file is read even when there is no room, since the store may hold its bytes already.
        let holds_tracked_files = self.baseline.as_ref().is_none_or(|baseline| baseline.seed.is_some());
        let was_captured = file.previous.is_some_and(|entry| entry.kind != Kind::Uncaptured);
        if let Some(reason) = shortage
            && !(was_captured || (holds_tracked_files && (file.is_tracked)()))
        {
            return Ok(Err(Miss::LeftOut(reason.to_owned())));
        }
        if !is_large {
            return self.small_content(file, shortage);
        }
        let content = self.large_content(file, shortage)?;
        if let (Some(stamp), Ok(id)) = (settled, &content)
            && Stamp::at(path) == Some(stamp)
        {
            self.store.remember(stamp, *id);
        }
        Ok(content)
    }

    fn small_content(&mut self, file: &Subject, shortage: Option<&str>) -> Result<Result<Oid, Miss>> {
        let bytes = if file.metadata.is_symlink() {
            fs::read_link(file.path).map(|target| target.into_os_string().into_vec())
        } else {
            disk::read_file(file.path, self.limits.file_bytes.max(LARGE_BYTES))
        };
        let bytes = match bytes {
            Ok(bytes) => bytes,
            Err(error) => return Ok(Err(error.into())),
        };
        let id = object_id(ObjectType::Blob, &bytes);
        if !self.finds(id, bytes.len() as u64)? {
            if let Some(reason) = shortage {
                return Ok(Err(Miss::LeftOut(reason.to_owned())));
            }
            self.charge(file);
            self.store.add(id, bytes)?;
        }
        Ok(Ok(id))
    }

    /// Reads the file twice if it is new, since most large files are in the store already.
    fn large_content(&mut self, file: &Subject, shortage: Option<&str>) -> Result<Result<Oid, Miss>> {
        let size = file.metadata.len();
        let hashed = disk::open_file(file.path)
            .and_then(|(_, source)| Ok((hash_and_copy(&source, size, &mut io::sink())?, source)));
        let (id, mut source) = match hashed {
            Ok(hashed) => hashed,
            Err(error) => return Ok(Err(error.into())),
        };
        if self.finds(id, size)? {
            return Ok(Ok(id));
        }
        if let Some(reason) = shortage {
            return Ok(Err(Miss::LeftOut(reason.to_owned())));
        }
        self.charge(file);
        let added = source.rewind().and_then(|()| self.store.add_large(source, size));
        Ok(added.map_err(|error| Miss::LeftOut(error.to_string())))
    }

    fn finds(&mut self, id: Oid, size: u64) -> Result<bool> {
        if self.store.finds(id)? || (size >= LARGE_BYTES && self.store.finds_large(id)?) {
            return Ok(true);
        }
        let seed = self.baseline.as_mut().and_then(|baseline| baseline.seed.as_mut());
        seed.map_or(Ok(false), |seed| seed.link_loose(id, usize::try_from(size)?, &self.store))
    }

    /// Why there is no room for this content, if there is none.
    fn shortage(&mut self, file: &Subject) -> Option<&'static str> {
        let size = file.metadata.len();
        if self.histories.get(file.path).is_some_and(|stored| stored + size > self.limits.history_bytes) {
            Some("its earlier versions take too much room")
        } else if size > *self.room_for(file) {
            Some("the tree is too big to capture whole")
        } else {
            None
        }
    }

    fn charge(&mut self, file: &Subject) {
        if self.is_exempt(file) {
            return;
        }
        let room = self.room_for(file);
        *room = room.saturating_sub(file.metadata.len());
        if self.baseline.is_none() {
            *self.histories.entry(file.path.to_owned()).or_default() += file.metadata.len();
        }
    }

    fn room_for(&mut self, file: &Subject) -> &mut u64 {
        let room = self.baseline.as_mut().map_or(&mut self.room, |baseline| &mut baseline.room);
        let is_source = file.metadata.len() < LARGE_BYTES
            && match file.place {
                Place::Project => places::is_source(file.path) || (file.is_tracked)(),
                _ => places::is_env_file(file.path),
            };
        if is_source { &mut room.source } else { &mut room.bulk }
    }
}

pub fn uncaptured(metadata: &Metadata) -> Entry {
    let facts =
        format!("{:o} {} {}.{}", metadata.mode(), metadata.len(), metadata.mtime(), metadata.mtime_nsec());
    Entry::new(Kind::Uncaptured, 0, object_id(ObjectType::Commit, facts.as_bytes()))
}
