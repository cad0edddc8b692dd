//! Single files that calls have named, in places that no watcher covers.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use git2::Oid;

use super::capture::{Capture, FileToCapture, is_unchanged_since_left_out, uncaptured};
use super::disk::Stamp;
use super::mirror::FileState;
use super::tree::Difference;
use super::{Reach, manifest};
use crate::facts::{Place, Surroundings};

pub fn credential_reason() -> &'static str {
    tr!("it may hold a credential, and we never copy those")
}

#[derive(Default)]
pub struct NamedFiles {
    surroundings: Surroundings,
    /// The file is `None` while it does not exist.
    files: BTreeMap<PathBuf, (Place, Option<FileState>)>,
    /// The files that a running call names. Every snapshot checks these, and only a full scan checks the rest.
    active: BTreeSet<PathBuf>,
    /// The file at each edited path, as of the last snapshot.
    edits: HashMap<PathBuf, Option<FileState>>,
    /// `None` if the files have changed since their tree was stored.
    tree: Option<Oid>,
    /// A digest of the files that count as the project's. The digest is 0 while each file is as we first saw it.
    digest: u64,
}

impl NamedFiles {
    pub fn new(surroundings: Surroundings) -> Self {
        Self { surroundings, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.files.len()
    }

    pub fn file(&self, path: &Path) -> Option<FileState> {
        self.files.get(path)?.1
    }

    pub fn follows(&self, path: &Path) -> bool {
        self.files.contains_key(path)
    }

    pub fn has_active_files(&self) -> bool {
        !self.active.is_empty()
    }

    pub fn digest(&self) -> u64 {
        self.digest
    }

    /// Starts to follow `path`, whose present content does not count as a change.
    pub fn follow(&mut self, path: &Path, place: Place, capture: &mut Capture) -> Result<()> {
        if !self.follows(path) {
            self.files.insert(path.to_owned(), (place, self.read(path, place, None, capture)?));
            self.tree = None;
        }
        self.active.insert(path.to_owned());
        self.refresh(path, capture)
    }

    /// Starts to follow a file that is known not to have been there before.
    pub fn follow_new(&mut self, path: &Path, place: Place) {
        self.files.entry(path.to_owned()).or_insert((place, None));
        self.active.insert(path.to_owned());
    }

    /// Forgets the files in `folder`, which now has a watcher.
    pub fn forget_within(&mut self, folder: &Path) {
        self.files.retain(|path, _| !path.starts_with(folder));
        self.edits.retain(|path, _| !path.starts_with(folder));
        self.tree = None;
    }

    pub fn deactivate(&mut self) {
        self.active.clear();
    }

    pub fn update(&mut self, reach: Reach, capture: &mut Capture) -> Result<()> {
        let paths: Vec<PathBuf> = match reach {
            Reach::Everything => self.files.keys().cloned().collect(),
            Reach::Hinted => self.active.iter().cloned().collect(),
        };
        paths.iter().try_for_each(|path| self.refresh(path, capture))
    }

    /// Captures a file that was left out, and that `capture` now has space for. This does not count as a change.
    pub fn capture_again(&mut self, path: &Path, capture: &mut Capture) -> Result<()> {
        if let Some((_, Some(file))) = self.files.get_mut(path) {
            file.stamp = None;
        }
        self.refresh(path, capture)
    }

    fn refresh(&mut self, path: &Path, capture: &mut Capture) -> Result<()> {
        let Some(&(place, before)) = self.files.get(path) else { return Ok(()) };
        let is_as_left_out = before.is_some_and(|file| is_unchanged_since_left_out(path, file.entry));
        let found = self.read(path, place, before, capture)?;
        self.files.insert(path.to_owned(), (place, found));
        let [old, new] = [before, found].map(|file| file.map(|file| file.entry.blob_id()));
        if old == new {
            return Ok(());
        }
        self.tree = None;
        if !is_as_left_out {
            self.edits.entry(path.to_owned()).or_insert(before);
            if place == Place::Project {
                self.digest ^= crate::facts::hash((path, old)) ^ crate::facts::hash((path, new));
            }
        }
        Ok(())
    }

    pub fn write(&mut self, capture: &mut Capture) -> Result<Oid> {
        if let Some(tree) = self.tree {
            return Ok(tree);
        }
        let files =
            self.files.iter().map(|(path, (place, file))| (path.as_path(), *place, file.map(|it| it.entry)));
        Ok(*self.tree.insert(manifest::write_named(&mut capture.store, files)?))
    }

    pub fn differences(&self) -> impl Iterator<Item = Difference> {
        self.edits.iter().filter_map(|(path, before)| FileState::difference(path, *before, self.file(path)))
    }

    /// Makes the present state the one that later differences start from.
    pub fn clear_edits(&mut self) {
        self.edits.clear();
    }

    fn read(
        &self,
        path: &Path,
        place: Place,
        known: Option<FileState>,
        capture: &mut Capture,
    ) -> Result<Option<FileState>> {
        let metadata = fs::symlink_metadata(path).ok().filter(|found| found.is_file() || found.is_symlink());
        let Some(metadata) = metadata else { return Ok(None) };
        if known.is_some_and(|file| file.stamp == Some(Stamp::of(&metadata))) {
            return Ok(known);
        }
        let stamp = Stamp::if_stable(&metadata, SystemTime::now());
        let entry = if place != Place::Ignored && self.surroundings.is_credential(path, metadata.mode()) {
            capture.left_out.insert(path.to_owned(), credential_reason().to_owned());
            Some(uncaptured(&metadata))
        } else {
            let previous = known.map(|file| file.entry);
            capture.file(&FileToCapture {
                path,
                metadata: &metadata,
                previous,
                place,
                is_tracked: &|| false,
            })?
        };
        Ok(entry.map(|entry| FileState::new(entry, &metadata, stamp, place)))
    }
}
